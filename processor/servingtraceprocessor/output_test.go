package servingtraceprocessor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/metadatatest"
)

// An engine dies with a long queue, and all of it times out at one moment.
func TestOutputComesInSmallPiecesAndEachOnce(t *testing.T) {
	const requests = 20_000
	for _, failEvery := range []int{1000, 3} {
		f := newFixture(t)
		f.config.Storage = &testkit.StorageID
		calls, mostBytes, mostSpans := 0, 0, 0
		next, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
			if calls++; calls%failEvery == 0 {
				return errors.New("down")
			}
			mostBytes = max(mostBytes, new(ptrace.ProtoMarshaler).TracesSize(traces))
			mostSpans = max(mostSpans, traces.SpanCount())
			return f.ConsumeTraces(ctx, traces)
		})
		require.NoError(t, err)
		f.running, err = createTraces(t.Context(), metadatatest.NewSettings(f.telemetry), f.config, next)
		require.NoError(t, err)
		require.NoError(t, f.running.Start(t.Context(), f.host))

		events := make([]event.Event, requests)
		for i := range events {
			events[i] = instant(event.Queued, 0, fmt.Sprint(i))
			if i < requests/2 {
				events[i].Details = &event.Details{Attributes: []event.Attribute{{Key: "long", Value: strings.Repeat("x", 2000)}}}
			}
		}
		batch := f.batch("s", 1000, events...)
		for attempt := 0; f.running.ConsumeTraces(t.Context(), batch) != nil; attempt++ {
			require.Less(t, attempt, 100)
		}
		assert.Equal(t, 2*requests, f.Count())
		assert.Len(t, f.Spans().Named("request").Names(), requests)
		assert.Less(t, mostBytes, 4<<20)
		assert.Less(t, mostSpans, 10_000)
	}
}

func TestOneHugeTraceIsSplitToo(t *testing.T) {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("host.name", "pod")
	spans := rs.ScopeSpans().AppendEmpty().Spans()
	for i := range 1000 {
		span := spans.AppendEmpty()
		span.SetName(fmt.Sprint("stage ", i))
		span.Attributes().PutStr("long", strings.Repeat("x", 10_000))
	}
	var want, got testkit.Sink
	require.NoError(t, want.ConsumeTraces(t.Context(), traces))
	for _, piece := range split(traces) {
		assert.Less(t, new(ptrace.ProtoMarshaler).TracesSize(piece), 4<<20)
		require.NoError(t, got.ConsumeTraces(t.Context(), piece))
	}
	testkit.RequireSame(t, want.Spans(), got.Spans())
}
