package render

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// Reported is a request of which only the server's own span tells. Durations are
// nanoseconds, and figures that it lacks are event.Unknown.
type Reported struct {
	Parent         ids.Ref
	ID, ResponseID string
	Start, End     int64
	// Phases tile it, or there are none.
	Phases []requests.Phase

	Queue, Prefill, Decode, FirstToken, EndToEnd int64
	InputTokens, OutputTokens                    int64
}

// Reported adds a request and its phases under the server's span.
func (o *Output) Reported(r Reported) {
	t := &tree{spans: o.spans(semconv.UnknownHost), root: r.Parent.Under(semconv.Request)}
	root := t.addRoot(semconv.Request, r.Start, r.End, 20)
	root.SetKind(ptrace.SpanKindServer)
	root.SetParentSpanID(r.Parent.SpanID())
	attrs := root.Attributes()
	// A server sends no span for a request that it aborts.
	putIdentity(attrs, &requests.Request{ID: r.ID, ResponseID: r.ResponseID, Outcome: semconv.Completed})
	attrs.PutStr(semconv.RequestSource, semconv.NativeRequest)
	r.putFigures(attrs)

	var largest requests.Phase
	for _, phase := range r.Phases {
		t.addChild(root, phase.Name, phase.Start, phase.End, 0)
		putSeconds(attrs, semconv.BudgetPrefix+phase.Name, phase.End-phase.Start)
		if phase.End-phase.Start > largest.End-largest.Start {
			largest = phase
		}
	}
	if largest.Name != "" {
		attrs.PutStr(semconv.Bottleneck, largest.Name)
	} else if r.End > r.Start {
		putSeconds(attrs, semconv.BudgetPrefix+semconv.Unrecorded, r.End-r.Start)
	}
}

func (r *Reported) putFigures(attrs pcommon.Map) {
	tokens := func(key string, count int64) {
		if count != event.Unknown {
			attrs.PutInt(key, count)
		}
	}
	seconds := func(key string, nanoseconds int64) {
		if nanoseconds != event.Unknown {
			putSeconds(attrs, key, nanoseconds)
		}
	}
	tokens(semconv.InputTokens, r.InputTokens)
	tokens(semconv.OutputTokens, r.OutputTokens)
	seconds(semconv.TimeInQueue, r.Queue)
	seconds(semconv.TimeInPrefill, r.Prefill)
	seconds(semconv.TimeToFirstToken, r.FirstToken)
	seconds(semconv.EndToEnd, r.EndToEnd)
	if r.Decode <= 0 {
		return
	}
	seconds(semconv.TimeInDecode, r.Decode)
	if r.OutputTokens > 1 {
		attrs.PutDouble(semconv.TimePerOutputToken, float64(r.Decode)/1e9/float64(r.OutputTokens-1))
	}
}

// RequestLink adds a span that leads from the server's span, which has gone out, to a request.
func (o *Output) RequestLink(parent, request ids.Ref, at int64) {
	t := &tree{spans: o.spans(semconv.UnknownHost), root: parent.Under(semconv.RequestLink)}
	span := t.addRoot(semconv.RequestLink, at, at, 0)
	span.SetParentSpanID(parent.SpanID())
	link(span, request)
}

// Link adds a link to a span of another's making.
func Link(span ptrace.Span, to ids.Ref) { link(span, to) }
