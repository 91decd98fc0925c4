package main

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
)

// recordsWith returns a line for each record, and the size of the spans.
func recordsWith(t *testing.T, recording string, omit servingtraceprocessor.Omit, stages bool) (lines []string, size int) {
	t.Helper()
	reader := records.NewReader(records.Consumer{
		Request: func(r *records.Request) {
			route := *r.Route
			r.Route = nil
			lines = append(lines, fmt.Sprint(route, *r))
		},
		Step: func(s *records.Step) {
			origin, work := *s.Origin, records.Work{Stages: s.Stages(), Sampling: s.Sampling(), Forwards: s.Forwards()}
			s.Origin, s.Work = nil, nil
			for i := range work.Forwards {
				work.Forwards[i].Step = nil
			}
			if !stages {
				work.Stages = nil
			}
			lines = append(lines, fmt.Sprint(origin, work, *s))
		},
		NeedsDetails: true,
	})
	in, paths := input{omit: omit}, []string{testkit.Prof(t, recording)}
	_, err := in.read(t.Context(), paths, newConsole(io.Discard), func(_ context.Context, traces ptrace.Traces) error {
		size += new(ptrace.ProtoMarshaler).TracesSize(traces)
		reader.Add(traces)
		return nil
	})
	require.NoError(t, err)
	reader.Close(records.Window{})
	return lines, size
}

func TestWhatACommandOmitsIsNothingThatItReads(t *testing.T) {
	for _, recording := range []string{"serve-stall", "format2-stalled", "recorder-chunked"} {
		for _, omit := range []servingtraceprocessor.Omit{forRecords, forFindings} {
			want, whole := recordsWith(t, recording, servingtraceprocessor.Omit{}, !omit.MinorStages)
			got, less := recordsWith(t, recording, omit, !omit.MinorStages)
			assert.Equal(t, want, got, recording)
			assert.Less(t, less, whole, recording)
		}
	}
}
