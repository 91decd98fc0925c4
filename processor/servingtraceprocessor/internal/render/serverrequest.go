package render

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// ServerRequest is a request of which only the server's own span tells. Durations are
// nanoseconds, and figures that it lacks are event.Unknown.
type ServerRequest struct {
	// Parent is that span, and Source its name.
	Parent         ids.Ref
	Source         string
	ID, ResponseID string
	Start, End     int64
	// Outcome is empty if the span does not tell, and ErrorType unless the request failed.
	Outcome, ErrorType string
	Role, FinishReason string
	// Phases tile it, or there are none.
	Phases []requests.Phase

	Queue, Prefill, Decode    int64
	FirstToken, EndToEnd      int64
	InputTokens, OutputTokens int64
	CachedTokens              int64
}

// ServerRequest adds a request and its phases under the server's span.
func (o *Output) ServerRequest(r *ServerRequest) {
	t := o.newTree(semconv.UnknownHost, r.Parent.Under(semconv.Request))
	root := t.addRoot(semconv.Request, r.Start, r.End, 23)
	root.SetKind(ptrace.SpanKindServer)
	root.SetParentSpanID(r.Parent.SpanID())
	attrs := root.Attributes()
	putIdentity(attrs, r.ID, r.ResponseID, r.Outcome)
	putText(attrs, semconv.Role, r.Role)
	putText(attrs, semconv.FinishReason, r.FinishReason)
	o.putConventions(attrs, semconv.UnknownHost)
	if r.ErrorType != "" {
		markFailed(root, r.ErrorType)
	}
	attrs.PutStr(semconv.RequestSource, r.Source)
	values := o.emptyValues()
	r.setValues(values)
	values.Put(attrs)

	var budget []requests.BudgetPart
	for _, phase := range r.Phases {
		t.addChild(root, phase.Name, phase.Start, phase.End, 0)
		budget = append(budget, requests.BudgetPart{Name: phase.Name, Nanoseconds: phase.End - phase.Start})
	}
	if budget == nil {
		budget = []requests.BudgetPart{{Name: semconv.Unrecorded, Nanoseconds: r.End - r.Start}}
	}
	putBudget(attrs, budget)
}

func (r *ServerRequest) setValues(values *measure.Values) {
	setIfKnown := func(id measure.ID, nanoseconds int64) {
		if nanoseconds != event.Unknown {
			values.SetNanoseconds(id, nanoseconds)
		}
	}
	values.SetCount(measure.InputTokens, r.InputTokens)
	values.SetCount(measure.CachedTokens, r.CachedTokens)
	values.SetCount(measure.OutputTokens, r.OutputTokens)
	setIfKnown(measure.TimeInQueue, r.Queue)
	setIfKnown(measure.TimeInPrefill, r.Prefill)
	setIfKnown(measure.TimeToFirstToken, r.FirstToken)
	setIfKnown(measure.EndToEnd, r.EndToEnd)
	for _, phase := range r.Phases {
		if delay := r.Start + r.FirstToken - phase.End; phase.Name == semconv.Prefill && delay > 0 {
			values.SetNanoseconds(measure.FirstTokenDelay, delay)
		}
	}
	if r.Decode > 0 {
		setDecode(values, r.Decode, r.OutputTokens)
	}
}

// RequestLink adds a span that leads from the server's span, which has gone out, to a request.
func (o *Output) RequestLink(parent, request ids.Ref, at int64) {
	t := o.newTree(semconv.UnknownHost, parent.Under(semconv.RequestLink))
	span := t.addRoot(semconv.RequestLink, at, at, 0)
	span.SetParentSpanID(parent.SpanID())
	Link(span, request)
}
