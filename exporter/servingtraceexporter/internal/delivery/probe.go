package delivery

import (
	"crypto/rand"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// ProbeName is the name of the span that asks a back end whether it takes any.
const ProbeName = "servingtrace_probe"

// newProbe returns a span with nothing to object to, from the resource of a rejected
// one. An empty request would not do: servers answer it without asking their store.
func newProbe(rejected ptrace.Traces) ptrace.Traces {
	probe := ptrace.NewTraces()
	rs := probe.ResourceSpans().AppendEmpty()
	rejected.ResourceSpans().At(0).Resource().CopyTo(rs.Resource())
	var id pcommon.TraceID
	_, _ = rand.Read(id[:]) // It never fails.
	now := time.Now()
	span := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName(ProbeName)
	span.SetTraceID(id)
	span.SetSpanID(pcommon.SpanID(id[:8]))
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(now.Add(-time.Microsecond)))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(now))
	return probe
}
