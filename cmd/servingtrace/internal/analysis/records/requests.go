package records

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// zeroIfAbsent lists the parts of the budget that a request recorded in full
// lacks only when they are zero. The others may just not have been recorded.
var zeroIfAbsent = []string{semconv.Interference, semconv.SharedSteps, semconv.SlowSteps, semconv.Preempted, semconv.Recompute, semconv.BetweenSteps}

func (c *Collector) addRequest(tree Tree) {
	r := newRequest(tree)
	if r.Role == "" {
		c.run.Requests = append(c.run.Requests, r)
		return
	}
	c.roles[r.Host] = r.Role
	if prefill, decode, paired := c.halves.Add(r.Trace, r.Role, r); paired {
		c.run.Requests = append(c.run.Requests, join(prefill, decode))
	}
}

func newRequest(tree Tree) *Request {
	attrs := tree.Root.Attributes()
	r := &Request{
		Trace:        tree.Root.TraceID(),
		ID:           semconv.Text(attrs, semconv.RequestID),
		Host:         semconv.Text(tree.Resource, semconv.HostName),
		Outcome:      semconv.Text(attrs, semconv.Outcome),
		Start:        int64(tree.Root.StartTimestamp()),
		End:          int64(tree.Root.EndTimestamp()),
		Partial:      semconv.Flag(attrs, semconv.Partial),
		Role:         semconv.Text(attrs, semconv.Role),
		InputTokens:  number(attrs, semconv.InputTokens),
		OutputTokens: number(attrs, semconv.OutputTokens),
		CachedTokens: number(attrs, semconv.CachedTokens),
		Steps:        number(attrs, semconv.Steps),
		Preemptions:  number(attrs, semconv.Preemptions),
		Queue:        duration(attrs, semconv.TimeInQueue),
		Prefill:      duration(attrs, semconv.TimeInPrefill),
		Decode:       duration(attrs, semconv.TimeInDecode),
		FirstToken:   duration(attrs, semconv.TimeToFirstToken),
		PerToken:     duration(attrs, semconv.TimePerOutputToken),
		EndToEnd:     duration(attrs, semconv.EndToEnd),
		BlamedID:     semconv.Text(attrs, semconv.BlamedID),
		CostToOthers: duration(attrs, semconv.CostToOthers),
		Budget:       make([]Value, len(semconv.BudgetParts)),
	}
	for i, part := range semconv.BudgetParts {
		r.Budget[i] = duration(attrs, semconv.BudgetPrefix+part)
		if !r.Partial && r.Steps.Known() && slices.Contains(zeroIfAbsent, part) {
			r.Budget[i] = r.Budget[i].Or(0)
		}
	}
	for _, span := range tree.Descendants {
		interval := intervalOf(span)
		switch span.Name() {
		case semconv.PrefillStep:
		case semconv.Preempted:
			r.Delays = append(r.Delays, interval)
		case semconv.Stall:
			interval.Name = semconv.SlowSteps
			if semconv.Text(span.Attributes(), semconv.StallCause) == semconv.Prefill {
				interval.Name = semconv.Interference
			}
			r.Delays = append(r.Delays, interval)
		default:
			r.Phases = append(r.Phases, interval)
		}
	}
	return r
}

// join makes one request of a disaggregated pair. Each half gives the figures
// of its own work, as in package summary.
func join(prefill, decode *Request) *Request {
	r := *decode
	r.Role = ""
	r.Start, r.End = min(prefill.Start, decode.Start), max(prefill.End, decode.End)
	r.Partial = prefill.Partial || decode.Partial
	r.InputTokens, r.CachedTokens = prefill.InputTokens.Or(decode.InputTokens), prefill.CachedTokens
	r.Queue, r.Prefill, r.FirstToken = prefill.Queue, prefill.Prefill, prefill.FirstToken
	r.Steps += prefill.Steps
	r.Preemptions += prefill.Preemptions
	r.BlamedID = cmp.Or(decode.BlamedID, prefill.BlamedID)
	r.CostToOthers = addKnown(prefill.CostToOthers, decode.CostToOthers)
	for i := range r.Budget {
		r.Budget[i] = addKnown(prefill.Budget[i], decode.Budget[i])
	}
	r.Phases = slices.Concat(prefill.Phases, decode.Phases)
	r.Delays = slices.Concat(prefill.Delays, decode.Delays)

	// This one figure rests on two clocks. If decode begins before prefill ends, they disagree.
	r.EndToEnd = Unknown
	if lead := Milliseconds(decode.Start - prefill.Start); lead >= prefill.FirstToken {
		r.EndToEnd = lead + decode.EndToEnd
	}
	return &r
}

// keepOwnWork drops what a lone half cannot say of the whole request.
func (r *Request) keepOwnWork() {
	r.EndToEnd = Unknown
	if r.Role == semconv.Decode {
		r.Queue, r.Prefill, r.FirstToken = Unknown, Unknown, Unknown
	} else {
		r.Decode, r.PerToken = Unknown, Unknown
	}
}

func addKnown(a, b Value) Value { return (a + b).Or(a).Or(b) }
