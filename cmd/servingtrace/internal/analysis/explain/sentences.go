package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// leastShare of a request's time is worth a sentence.
const leastShare = 0.1

// partSentences has one for each part of the time budget, with a place for its length.
var partSentences = map[string]string{
	semconv.Ingress:      "It took %s to reach the scheduler's queue",
	semconv.Queue:        "It queued %s",
	semconv.KVTransfer:   "It waited %s for its KV cache to come from another instance",
	semconv.Prefill:      "Its own prompt took %s to compute",
	semconv.Decode:       "Its own output took %s to compute",
	semconv.Interference: "Other requests' prefill added %s",
	semconv.SharedSteps:  "It decoded for %s in steps that also prefilled others",
	semconv.SlowSteps:    "Steps that were much slower than like ones added %s",
	semconv.Preempted:    "It was preempted, and waited %s to resume",
	semconv.Recompute:    "It spent %s computing again what a preemption threw away",
	semconv.BetweenSteps: "It spent %s between its steps, on scheduling or sitting out",
	semconv.Egress:       "Its response took %s to leave after its last step",
	semconv.Unrecorded:   "The files do not say what happened for %s",
}

var queueReasons = map[string]string{
	semconv.BatchLimit:    "the batch was full",
	semconv.KVCache:       "the KV cache was full",
	semconv.TokenBudget:   "the steps had no tokens to spare",
	semconv.PrefillBatch:  "other prompts were being prefilled",
	semconv.RunningStep:   "a step was under way",
	records.EngineStopped: "the engine took no more steps",
	semconv.Scheduling:    "the scheduler had yet to look at it",
}

var endings = map[string]string{
	semconv.Completed: "completed after %s", semconv.Stopped: "was stopped by the front end after %s",
	semconv.Aborted: "was aborted after %s", semconv.Unfinished: "was still unfinished after %s",
	"": "was last seen after %s",
}

func sentences(r *records.Request, others []*records.Request, like *Like) []string {
	all := []string{lifeSentence(r)}
	if r.Partial {
		all = append(all, "The recording missed a part of it, so some figures are left out.")
	}
	if r.Hang != nil {
		all = append(all, fmt.Sprintf("Its engine hung or died at %s.", time.Unix(0, r.Hang.Start).Format("15:04:05.000")))
	}
	parts := slices.Clone(semconv.BudgetParts)
	slices.SortStableFunc(parts, func(a, b string) int { return cmp.Compare(r.TimeIn(b).Or(0), r.TimeIn(a).Or(0)) })
	for _, part := range parts {
		if spent := r.TimeIn(part); spent > 0 && spent >= leastShare*r.Duration() {
			all = append(all, partSentence(r, part))
		}
	}
	if r.BlamedID != "" {
		all = append(all, blameSentence(r, others))
	}
	if cost := r.Get(measure.CostToOthers); cost > 0 && cost >= leastShare*r.Duration() {
		all = append(all, fmt.Sprintf("It delayed other requests by %s, summed over them.", cost.Duration()))
	}
	return append(all, likeSentence(r, like))
}

func lifeSentence(r *records.Request) string {
	verb := "arrived"
	if r.Partial {
		verb = "was first seen"
	}
	ending := fmt.Sprintf(cmp.Or(endings[r.Outcome], endings[""]), r.Duration().Duration())
	at := time.Unix(0, r.Start).Format("2006-01-02 15:04:05.000 MST")
	return fmt.Sprintf("It %s at %s, and %s.", verb, at, ending)
}

func partSentence(r *records.Request, part string) string {
	layout := cmp.Or(partSentences[part], "It spent %s in "+part)
	sentence := fmt.Sprintf(layout, r.TimeIn(part).Duration())
	if part != semconv.Queue || r.Queue.Cause == "" {
		return sentence + "."
	}
	wait := r.Queue
	sentence += ": " + cmp.Or(queueReasons[wait.Cause], records.Escaped(wait.Cause))
	switch {
	case wait.Limit > 0 && wait.Cause == semconv.BatchLimit:
		sentence += fmt.Sprintf(" (%d of %[1]d)", wait.Limit)
	case wait.Limit > 0:
		sentence += fmt.Sprintf(" (%d a step)", wait.Limit)
	}
	if wait.HeldBy != "" {
		sentence += fmt.Sprintf(", %s held by %s", wait.HeldShare.Percent(), records.Escaped(wait.HeldBy))
	}
	return sentence + "."
}

func blameSentence(r *records.Request, others []*records.Request) string {
	sentence := "The request that delayed it most is " + records.Escaped(r.BlamedID)
	for _, other := range others {
		isBlamed := other.ID == r.BlamedID || other.PrefillID == r.BlamedID
		if isBlamed && other.Start < r.End && other.End > r.Start {
			return fmt.Sprintf("%s (%s).", sentence, Describe(other.Tenant, other.Model, other.InputTokens(), other.OutputTokens()))
		}
	}
	return sentence + "."
}

// Describe lists what is known of whose a request is, and of its lengths.
func Describe(tenant, model string, input, output records.Value) string {
	var facts []string
	if tenant != "" {
		facts = append(facts, "tenant "+records.Escaped(tenant))
	}
	if model != "" {
		facts = append(facts, "model "+records.Escaped(model))
	}
	facts = append(facts, fmt.Sprintf("%s tokens in, %s out", input.Short(), output.Short()))
	return strings.Join(facts, ", ")
}

func likeSentence(r *records.Request, like *Like) string {
	const usualWithin = 1.5
	if like == nil {
		return "Too few requests of its model and lengths came around it to compare it with."
	}
	usual := like.Medians.EndToEnd
	others := fmt.Sprintf("%d like requests around it, whose median is %s", like.Count, usual.Duration())
	switch ratio := r.Get(measure.EndToEnd) / usual; {
	case !ratio.Known() || r.Outcome == semconv.Aborted:
		return fmt.Sprintf("The table sets it beside %d like requests around it.", like.Count)
	case ratio >= usualWithin:
		return fmt.Sprintf("It took %.1f times as long as %s.", ratio, others)
	case ratio <= 1/usualWithin:
		return fmt.Sprintf("It was faster than %s.", others)
	}
	return fmt.Sprintf("It took about as long as %s.", others)
}
