package findings

import (
	"math"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// This file has the rules about time that is spent outside the scheduler and the model.

const (
	// Either cause is named from a share of all request time, or of all time to first token.
	leastTransportShare  = 0.1
	leastFirstTokenShare = 0.33
	leastRequests        = 5
	// leastFrontEndTime is the milliseconds for each request below which a front end is not busy.
	leastFrontEndTime = 10
	// stepsInFlight is how many steps can have begun while the engine waits for the first of them.
	stepsInFlight = 3
)

// isMaterial is given a cause's time, and the part of it before first tokens that the recording gives.
func (a analysis) isMaterial(lost, beforeFirstToken value) bool {
	firstTokens := records.Sum(a.Requests, (*records.Request).FirstToken)
	return lost/a.total >= leastTransportShare || beforeFirstToken/firstTokens >= leastFirstTokenShare
}

func (a analysis) kvTransfer() *Finding {
	var waits records.Sample
	var beforeFirstToken value
	for _, r := range a.Requests {
		wait := r.TimeIn(semconv.KVTransfer)
		waits.Add(wait)
		// Where the prefill instance answers the client, the transfer delays the second token.
		if r.FirstToken().Known() && (r.PrefillHost == "" || engine.NamedOrBlank(r.Engine).DiscardsPrefillToken) {
			beforeFirstToken += wait.Or(0)
		}
	}
	if len(waits) < leastRequests || !a.isMaterial(waits.Sum(), beforeFirstToken) {
		return nil
	}
	example, longest := worst(a.Requests, timeIn(semconv.KVTransfer))
	f := &Finding{
		Kind: "kv_transfer", Title: "Requests wait for their KV cache to be transferred",
		Share: waits.Sum() / a.total, Example: example.Trace,
		Try: sentences("Check the link between the prefill and decode hosts, and what else uses it.",
			a.advice(engine.FasterKVTransfer)),
	}
	f.note("%d requests waited for their blocks: %s at the median, and one for %s.",
		len(waits), waits.Median().Duration(), longest.Duration())
	return f
}

func (a analysis) frontEnd() *Finding {
	var ingress, delay, egress, beforeFirstToken, unseenStep value
	if len(a.whole.Steps) == 0 {
		// The step that a request waited for may then have been as long as the longest prefill.
		unseenStep = records.GatherMeasurement(a.Requests, measure.TimeInPrefill).Max().Or(0)
	}
	for _, r := range a.Requests {
		own := a.frontEndTime(r, unseenStep)
		ingress, delay, egress = ingress+own.ingress, delay+own.delay, egress+own.egress
		if r.FirstToken().Known() {
			beforeFirstToken += own.ingress + own.delay
		}
	}
	lost, count := ingress+delay+egress, value(len(a.Requests))
	if count < leastRequests || lost < leastFrontEndTime*count || !a.isMaterial(lost, beforeFirstToken) {
		return nil
	}
	example, _ := worst(a.Requests, func(r *records.Request) value {
		own := a.frontEndTime(r, unseenStep)
		return own.ingress + own.delay + own.egress
	})
	f := &Finding{
		Kind: "front_end", Title: "Requests wait for the API server", Share: lost / a.total, Example: example.Trace,
		Try: sentences("Give the API server's process a core of its own.", a.advice(engine.FasterFrontEnd)),
	}
	f.note("On average a request took %s to reach the engine, not counting its wait for the running step.",
		(ingress / count).Duration())
	if delay > 0 {
		f.note("The API server had the first token %s after the engine made it.", (delay / count).Duration())
	}
	if egress > 0 {
		f.note("It finished the response %s after the last token.", (egress / count).Duration())
	}
	return f
}

// frontEndParts holds disjoint parts of a request's time.
type frontEndParts struct{ ingress, delay, egress value }

func (a analysis) frontEndTime(r *records.Request, unseenStep value) (parts frontEndParts) {
	for _, phase := range r.Phases {
		if phase.Name == semconv.Ingress {
			parts.ingress += max(phase.Duration()-max(a.runningStepWait(phase), unseenStep), 0)
		}
	}
	parts.delay = r.Get(measure.FirstTokenDelay).Or(0)
	// Any other request's egress is the time that the engine took to free it.
	if r.Outcome == semconv.Completed {
		parts.egress = r.TimeIn(semconv.Egress).Or(0)
	}
	// A first token that is handled after the last was made is late during egress.
	parts.egress = max(parts.egress-max(parts.delay-r.Get(measure.TimeInDecode).Or(0), 0), 0)
	return parts
}

// runningStepWait returns the most of an ingress that the engine can be the cause of: it takes in requests between steps.
func (a analysis) runningStepWait(ingress records.Interval) (longest value) {
	begun := records.StepsBetween(a.whole.Steps, math.MinInt64, ingress.End)
	for _, step := range begun[max(len(begun)-stepsInFlight*len(a.whole.Schedulers), 0):] {
		overlap := min(step.Execute.End, ingress.End) - max(step.Execute.Start, ingress.Start)
		longest = max(longest, records.Milliseconds(overlap))
	}
	return longest
}
