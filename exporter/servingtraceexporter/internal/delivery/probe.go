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

// probe returns nil if the back end accepts a minimal span. An empty request would not do: servers
// answer it without asking their store. The first probe of a delivery also deals with spans that are too old.
func (d *delivery) probe(ctx context.Context, rejected ptrace.Traces) error {
	// Try the rejected span's resource and then a plain one: the back end may need an attribute of it, or reject one.
	resource := rejected.ResourceSpans().At(0).Resource()
	err := d.Send(ctx, newProbe(resource, time.Now()))
	if err != nil && rejectsData(err) {
		resource = pcommon.NewResource()
		resource.Attributes().PutStr(semconv.ServiceName, "servingtrace")
		err = d.Send(ctx, newProbe(resource, time.Now()))
	}
	d.acceptsNothing.Store(err != nil)
	if err != nil || d.probed {
		return err
	}
	d.probed = true
	return d.dropTooOld(ctx, resource)
}

func newProbe(resource pcommon.Resource, end time.Time) ptrace.Traces {
	probe := ptrace.NewTraces()
	rs := probe.ResourceSpans().AppendEmpty()
	resource.CopyTo(rs.Resource())
	var id pcommon.TraceID
	_, _ = rand.Read(id[:]) // It never fails.
	span := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName(ProbeName)
	span.SetTraceID(id)
	span.SetSpanID(pcommon.SpanID(id[:8]))
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(end))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(end.Add(time.Microsecond)))
	return probe
}
