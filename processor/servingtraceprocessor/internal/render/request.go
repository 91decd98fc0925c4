package render

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// Request adds the spans of a closed request. rank is that of its scheduler, or "".
func (o *Output) Request(r *requests.Request, rank string) {
	t := o.newTree(r.Host, r.Ref)
	root := t.addRoot(semconv.Request, r.Began, r.End(), 32+len(r.Attributes)+len(r.Measured))
	root.SetKind(ptrace.SpanKindServer)
	if r.ParentSpan != 0 {
		root.SetParentSpanID(ids.Ref{Span: r.ParentSpan}.SpanID())
	}
	attrs := root.Attributes()
	event.PutAttributes(attrs, r.Attributes)
	putIdentity(attrs, r.ID, r.ResponseID, r.Outcome)
	if semconv.Text(attrs, semconv.FinishReason) == semconv.FinishedByError {
		markFailed(root, semconv.FinishedByError)
	}
	putFlag(attrs, semconv.Partial, r.Missed.Anything)
	if r.Side == semconv.Dispatch {
		root.SetName(semconv.Dispatch)
		return
	}
	o.putConventions(attrs, r.Host)
	putText(attrs, semconv.Role, r.Side)
	putNonZero(attrs, semconv.ProcessID, r.PID)
	putText(attrs, semconv.DataParallelRank, rank)
	putText(attrs, semconv.BlamedID, r.Blamed())
	putNonZero(attrs, semconv.OmittedSpans, r.OmittedSubspans)

	phases, tiled := r.Phases()
	values := o.emptyValues()
	setCounts(values, r)
	setLatencies(values, r, phases)
	values.Put(attrs)
	r.Measured.Put(attrs)
	if !tiled {
		phases = nil
	}
	putBudget(attrs, r.Budget(phases))
	if r.Missed.Anything {
		attrs.Remove(semconv.Bottleneck) // What was missed may be larger.
	}
	addPhases(t, root, r, phases)
}

func addPhases(t *tree, root ptrace.Span, r *requests.Request, phases []requests.Phase) {
	spans := make([]ptrace.Span, len(phases))
	for i, phase := range phases {
		spans[i] = t.addChild(root, phase.Name, phase.Start, phase.End, 0)
		attrs := spans[i].Attributes()
		putFlag(attrs, semconv.Partial, !phase.Whole)
		if phase.Name == semconv.Queue {
			putWait(attrs, r.WaitIn(phase))
		}
		hasGaps := phase.Name == semconv.Decode && r.StepsCounted() && !r.HasStreamedInput() && r.TokenGaps.Longest > 0
		if hasGaps && !t.output.Omit.Notes {
			putSeconds(attrs, semconv.MedianTokenGap, r.TokenGaps.Median())
			putSeconds(attrs, semconv.LongestTokenGap, r.TokenGaps.Longest)
		}
	}
	for i := range r.Subspans {
		subspan, parent := &r.Subspans[i], root
		for i, phase := range phases {
			if phase.Start < subspan.End {
				parent = spans[i]
			}
		}
		addSubspan(t, parent, subspan)
	}
}

func putWait(attrs pcommon.Map, wait requests.QueueWait) {
	putText(attrs, semconv.QueueCause, wait.Cause)
	putNonZero(attrs, semconv.QueueLimit, wait.Limit)
	if wait.HeldBy != "" {
		attrs.PutStr(semconv.QueueHeldBy, wait.HeldBy)
		attrs.PutDouble(semconv.QueueHeldShare, wait.HeldShare)
	}
}

func addSubspan(t *tree, parent ptrace.Span, s *requests.Subspan) {
	// A scheduler that runs ahead preempts a request while its step is in flight.
	end := min(s.End, int64(parent.EndTimestamp()))
	start := min(max(s.Start, int64(parent.StartTimestamp())), end)
	switch s.Kind {
	case requests.PrefillStep:
		if t.output.Omit.Notes {
			return
		}
		span := t.addChild(parent, semconv.PrefillStep, start, end, 1)
		if s.Tokens != event.Unknown {
			span.Attributes().PutInt(semconv.ChunkTokens, s.Tokens)
		}
		t.linkStep(span, s.Step)
	case requests.Preemption:
		t.addChild(parent, semconv.Preempted, start, end, 0)
	case requests.Stall:
		span, noted := t.addNoted(parent, semconv.Stall, start, end, 4)
		span.Attributes().PutStr(semconv.StallCause, s.Cause)
		if !noted {
			return
		}
		span.Attributes().PutInt(semconv.StallSteps, s.Steps)
		putSeconds(span.Attributes(), semconv.StallDelay, s.Delay)
		t.linkStep(span, s.Step)
		if s.Culprit.Serial != 0 {
			span.Attributes().PutStr(semconv.BlamedID, s.Culprit.ID)
			t.link(span, s.Culprit.Ref)
		}
	}
}

func putIdentity(attrs pcommon.Map, id, responseID, outcome string) {
	attrs.PutStr(semconv.RequestID, id)
	putText(attrs, semconv.ResponseID, responseID)
	putText(attrs, semconv.Outcome, outcome)
}

// markFailed lets a search for errors find a request.
func markFailed(request ptrace.Span, errorType string) {
	request.Status().SetCode(ptrace.StatusCodeError)
	request.Attributes().PutStr(semconv.ErrorType, errorType)
}

// putBudget also names the largest part as the bottleneck, unless that was not recorded.
func putBudget(attrs pcommon.Map, parts []requests.BudgetPart) {
	var largest requests.BudgetPart
	for _, part := range parts {
		if part.Nanoseconds > 0 {
			putSeconds(attrs, semconv.BudgetPrefix+part.Name, part.Nanoseconds)
		}
		if part.Nanoseconds > largest.Nanoseconds {
			largest = part
		}
	}
	if largest.Name != semconv.Unrecorded {
		putText(attrs, semconv.Bottleneck, largest.Name)
	}
}

func setCounts(values *measure.Values, r *requests.Request) {
	least, most := r.OutputTokens()
	values.SetCount(measure.InputTokens, r.GivenTokens())
	values.SetCount(measure.CachedTokens, r.CachedTokens)
	values.SetCount(measure.RemoteCachedTokens, r.RemoteCachedTokens())
	values.SetCount(measure.OutputTokens, least)
	if most > least {
		values.SetCount(measure.MaxOutputTokens, most)
	}
	if r.StepsCounted() {
		values.SetCount(measure.Steps, r.Steps)
		values.SetCount(measure.Preemptions, r.Preemptions)
	}
}

func setLatencies(values *measure.Values, r *requests.Request, phases []requests.Phase) {
	if queue, ok := requests.Latency(phases, semconv.Queue); ok {
		values.SetNanoseconds(measure.TimeInQueue, queue)
	}
	if prefill, ok := requests.Latency(phases, semconv.Prefill); ok {
		values.SetNanoseconds(measure.TimeInPrefill, prefill)
	}
	if decode, ok := requests.Latency(phases, semconv.Decode); ok {
		tokens, _ := r.OutputTokens()
		if r.HasStreamedInput() {
			tokens = event.Unknown // Its pace was the client's.
		}
		setDecode(values, decode, tokens)
	}
	delay, delayKnown := r.FirstTokenDelay()
	if delayKnown {
		values.SetNanoseconds(measure.FirstTokenDelay, delay)
	}
	if r.Arrival != 0 && r.FirstToken != 0 && !r.Missed.FirstOutput {
		values.SetNanoseconds(measure.TimeToFirstToken, r.FirstToken+delay-r.Arrival)
	}
	if over := r.Outcome != semconv.Unfinished && r.Outcome != ""; over && r.Arrival != 0 && !r.Missed.Response {
		values.SetNanoseconds(measure.EndToEnd, cmp.Or(r.Responded, r.End())-r.Arrival)
	}
	if r.CostToOthers > 0 && !r.Missed.WaitsOfOthers {
		values.SetNanoseconds(measure.CostToOthers, r.CostToOthers)
	}
	if r.QueueCostToOthers > 0 && !r.Missed.WaitsOfOthers {
		values.SetNanoseconds(measure.QueueCostToOthers, r.QueueCostToOthers)
	}
	if r.SlowedSteps > 0 {
		values.SetCount(measure.SlowedSteps, r.SlowedSteps)
	}
}

// setDecode gives the length of the phase, and the time that it took for each token after the first.
func setDecode(values *measure.Values, nanoseconds, outputTokens int64) {
	values.SetNanoseconds(measure.TimeInDecode, nanoseconds)
	if outputTokens > 1 {
		values.Set(measure.TimePerOutputToken, float64(nanoseconds)/1e9/float64(outputTokens-1))
	}
}
