package slo

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// FrontEnd is the cause of a first token that was computed in time, but handed out late.
const FrontEnd = "front_end"

var (
	// waits come before a request's first step, and delays fall between its first and its last.
	waits  = []string{semconv.Ingress, semconv.Queue, semconv.KVTransfer}
	delays = []string{
		semconv.Interference, semconv.SharedSteps, semconv.SlowSteps, semconv.Preempted, semconv.Recompute, semconv.BetweenSteps,
	}
)

// part is some of a request's time.
type part struct {
	name string
	time records.Value
}

// causeOf names the request's own work if that alone breaks the limit, and otherwise the longest hindrance.
func causeOf(r *records.Request, objective string, limit records.Value) string {
	if r.Hang != nil && !r.Get(figures[objective]).Known() {
		return records.EngineStopped
	}
	var own part
	var hindrances []part
	switch objective {
	case FirstToken:
		own = part{semconv.Prefill, r.TimeIn(semconv.Prefill)}
		// The budget does not say in which phase a delay fell, so only its share of prefill counts.
		delay := longest(partsOf(r, delays))
		delay.time = min(delay.time, (r.Get(measure.TimeInPrefill) - own.time).Or(0))
		hindrances = append(partsOf(r, waits), delay, part{FrontEnd, r.Get(measure.FirstTokenDelay)})
	case EachToken:
		own = part{semconv.Decode, r.TimeIn(semconv.Decode) / (r.OutputTokens() - 1)}
		hindrances = partsOf(r, delays)
	default:
		work := partsOf(r, []string{semconv.Prefill, semconv.Decode})
		own = part{longest(work).name, work[0].time.Or(0) + work[1].time.Or(0)}
		hindrances = partsOf(r, slices.Concat(waits, delays, []string{semconv.Egress}))
	}
	cause := longest(hindrances)
	switch {
	case own.time > limit:
		return own.name
	case cause.name == semconv.Queue && r.Queue.Cause != "":
		return semconv.Queue + ":" + r.Queue.Cause
	}
	return cause.name
}

func partsOf(r *records.Request, names []string) []part {
	parts := make([]part, len(names))
	for i, name := range names {
		parts[i] = part{name, r.TimeIn(name)}
	}
	return parts
}

func longest(parts []part) part {
	found := part{name: semconv.Unrecorded}
	for _, p := range parts {
		if p.time > found.time {
			found = p
		}
	}
	return found
}
