package servingtracereceiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestRolesAndClockOffsetsApplyToAServersOwnSpans(t *testing.T) {
	f := newFixture(t)
	f.config.Roles = map[string]string{"p0": semconv.Prefill, "*": semconv.Decode}
	f.config.ClockOffsets = map[string]time.Duration{"d0": -10}
	r, err := newReceiver(f.settings, f.config, f)
	require.NoError(t, err)
	batch := ptrace.NewTraces()
	half := func(key, host string, trace byte) ptrace.Span {
		rs := batch.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr(key, host)
		span := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetTraceID([16]byte{trace})
		span.SetStartTimestamp(100)
		span.Attributes().PutStr("gen_ai.request.id", "cmpl-1")
		return span
	}
	prefill, decode := half(semconv.HostName, "p0", 1), half(semconv.ServiceName, "d0", 2)
	newSpanFiles(f.config, r.observer).prepare("spans.jsonl", batch)

	assert.Equal(t, semconv.Prefill, semconv.Text(prefill.Attributes(), semconv.Role))
	assert.Equal(t, semconv.Decode, semconv.Text(decode.Attributes(), semconv.Role))
	assert.EqualValues(t, 100, prefill.StartTimestamp())
	assert.EqualValues(t, 90, decode.StartTimestamp())
	assert.Equal(t, prefill.TraceID(), decode.TraceID(), "the halves are joined by their trace")
}
