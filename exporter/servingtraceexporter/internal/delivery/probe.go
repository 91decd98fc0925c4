package delivery

import (
	"context"
	"crypto/rand"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// ProbeName is the name of the span that asks a back end whether it takes any.
const ProbeName = "servingtrace_probe"

// probe sends a minimal span, and returns nil if the back end accepts it. An empty
// request would not do: servers answer it without asking their store.
func (s *Sender) probe(ctx context.Context, rejected ptrace.Traces) error {
	// Try the rejected span's resource and then a plain one: the back end may need an attribute of it, or reject one.
	err := s.Send(ctx, newProbe(rejected.ResourceSpans().At(0).Resource()))
	if err != nil && rejectsData(err) {
		plain := pcommon.NewResource()
		plain.Attributes().PutStr(semconv.ServiceName, "servingtrace")
		err = s.Send(ctx, newProbe(plain))
	}
	return err
}

func newProbe(resource pcommon.Resource) ptrace.Traces {
	probe := ptrace.NewTraces()
	rs := probe.ResourceSpans().AppendEmpty()
	resource.CopyTo(rs.Resource())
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
