package integration_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit/busy"
	"github.com/servingtrace/servingtrace/test/offline"
)

func TestABusyServerDoesNotFloodTheBackEnd(t *testing.T) {
	dir := t.TempDir()
	requests, err := busy.Usual(1, 3*time.Minute).Write(dir)
	require.NoError(t, err)
	spans, bytes, whole := 0, 0, 0
	_, err = offline.NewJob(dir).Run(t.Context(), func(_ context.Context, traces ptrace.Traces) error {
		spans += traces.SpanCount()
		bytes += new(ptrace.ProtoMarshaler).TracesSize(traces)
		for _, span := range semconv.Derived(traces) {
			if semconv.Text(span.Attributes(), semconv.Outcome) == semconv.Completed && !semconv.Flag(span.Attributes(), semconv.Partial) {
				whole++
			}
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, requests, whole)
	assert.LessOrEqual(t, spans, 17*requests)
	assert.LessOrEqual(t, bytes, 12_000*requests)
}
