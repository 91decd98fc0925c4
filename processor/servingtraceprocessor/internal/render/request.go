package render

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// Request adds the spans of a closed request.
func (o *Output) Request(r *requests.Request) {
	t := &tree{spans: o.spans(r.Host), root: r.Ref}
	root := t.addRoot(semconv.Request, r.Began, r.End(), 28)
	root.SetKind(ptrace.SpanKindServer)
	if r.Caller != 0 {
		root.SetParentSpanID(ids.Ref{Span: r.Caller}.SpanID())
	}
	event.PutAttributes(root.Attributes(), r.Attributes)
	putIdentity(root.Attributes(), r)
	if r.Side == semconv.Dispatch {
		root.SetName(semconv.Dispatch)
		return
	}
	if r.Side != "" {
		root.Attributes().PutStr(semconv.Role, r.Side)
	}
	phases, tiled := r.Phases()
	putCounts(root.Attributes(), r)
	putLatencies(root.Attributes(), r, phases)

	if !tiled {
		phases = nil
	}
	putBudget(root.Attributes(), r, phases)
	spans := make([]ptrace.Span, len(phases))
	for i, phase := range phases {
		spans[i] = t.addChild(root, phase.Name, phase.Start, phase.End, 0)
		if !phase.Whole {
			spans[i].Attributes().PutBool(semconv.Partial, true)
		}
		if phase.Name == semconv.Decode && r.Counted() && r.TokenGaps.Longest > 0 {
			putSeconds(spans[i].Attributes(), semconv.MedianTokenGap, r.TokenGaps.Median())
			putSeconds(spans[i].Attributes(), semconv.LongestTokenGap, r.TokenGaps.Longest)
		}
	}
	for _, detail := range r.Details {
		parent := root
		for i, phase := range phases {
			if phase.Start < detail.End {
				parent = spans[i]
			}
		}
		addDetail(t, parent, detail)
	}
}

func addDetail(t *tree, parent ptrace.Span, detail requests.Detail) {
	// A scheduler that runs ahead preempts a request while its step is in flight.
	end := min(detail.End, int64(parent.EndTimestamp()))
	start := min(max(detail.Start, int64(parent.StartTimestamp())), end)
	switch detail.Kind {
	case requests.PrefillStep:
		span := t.addChild(parent, semconv.PrefillStep, start, end, 1)
		span.Attributes().PutInt(semconv.ChunkTokens, detail.Tokens)
		linkStep(span, detail.Step)
	case requests.Preemption:
		t.addChild(parent, semconv.Preempted, start, end, 0)
	case requests.Stall:
		span := t.addChild(parent, semconv.Stall, start, end, 4)
		span.Attributes().PutStr(semconv.StallCause, detail.Cause)
		span.Attributes().PutInt(semconv.StallSteps, detail.Steps)
		putSeconds(span.Attributes(), semconv.StallDelay, detail.Delay)
		linkStep(span, detail.Step)
		if detail.Culprit.Serial != 0 {
			span.Attributes().PutStr(semconv.BlamedID, detail.Culprit.ID)
			link(span, detail.Culprit.Ref)
		}
	}
}

func putBudget(attrs pcommon.Map, r *requests.Request, phases []requests.Phase) {
	var largest requests.Part
	for _, part := range r.Budget(phases) {
		if part.Nanoseconds > 0 {
			putSeconds(attrs, semconv.BudgetPrefix+part.Name, part.Nanoseconds)
		}
		if part.Nanoseconds > largest.Nanoseconds {
			largest = part
		}
	}
	if largest.Name != "" && largest.Name != semconv.Unrecorded {
		attrs.PutStr(semconv.Bottleneck, largest.Name)
	}
	if blamed := r.Blamed(); blamed != "" {
		attrs.PutStr(semconv.BlamedID, blamed)
	}
	if r.CostToOthers > 0 {
		putSeconds(attrs, semconv.CostToOthers, r.CostToOthers)
	}
}

func putIdentity(attrs pcommon.Map, r *requests.Request) {
	attrs.PutStr(semconv.RequestID, r.ID)
	if r.ResponseID != "" {
		attrs.PutStr(semconv.ResponseID, r.ResponseID)
	}
	if r.Outcome != "" {
		attrs.PutStr(semconv.Outcome, r.Outcome)
	}
	if r.Partial() {
		attrs.PutBool(semconv.Partial, true)
	}
}

func putCounts(attrs pcommon.Map, r *requests.Request) {
	putKnown := func(key string, count int64) {
		if count != event.Unknown {
			attrs.PutInt(key, count)
		}
	}
	least, most := r.OutputTokens()
	putKnown(semconv.InputTokens, r.InputTokens)
	putKnown(semconv.CachedTokens, r.CachedTokens)
	putKnown(semconv.OutputTokens, least)
	if most > least {
		attrs.PutInt(semconv.MaxOutputTokens, most)
	}
	if r.Counted() {
		attrs.PutInt(semconv.Steps, r.Steps)
		attrs.PutInt(semconv.Preemptions, r.Preemptions)
	}
	if r.Omitted > 0 {
		attrs.PutInt(semconv.OmittedSpans, r.Omitted)
	}
}

func putLatencies(attrs pcommon.Map, r *requests.Request, phases []requests.Phase) {
	if queue, ok := requests.Latency(phases, semconv.Queue); ok {
		putSeconds(attrs, semconv.TimeInQueue, queue)
	}
	if prefill, ok := requests.Latency(phases, semconv.Prefill); ok {
		putSeconds(attrs, semconv.TimeInPrefill, prefill)
	}
	if decode, ok := requests.Latency(phases, semconv.Decode); ok {
		putSeconds(attrs, semconv.TimeInDecode, decode)
		if tokens, _ := r.OutputTokens(); tokens > 1 {
			attrs.PutDouble(semconv.TimePerOutputToken, float64(decode)/1e9/float64(tokens-1))
		}
	}
	if r.Arrival != 0 && r.FirstToken != 0 {
		putSeconds(attrs, semconv.TimeToFirstToken, r.FirstToken-r.Arrival)
	}
	if r.Arrival != 0 && r.Outcome != semconv.Unfinished && r.Outcome != "" && !r.Gaps.Response {
		putSeconds(attrs, semconv.EndToEnd, cmp.Or(r.Responded, r.End())-r.Arrival)
	}
}
