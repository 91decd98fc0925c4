package findings

import (
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	leastInterferenceShare = 0.1
	shortPrompt            = 256
	// leastIdleShare is of the median decode step and the wait before it.
	leastIdleShare = 0.2
	// leastPause, in milliseconds, is far more than scheduling and handling outputs take. A longer wait
	// before a step is a pause of the engine or of the recording, and is not blamed on the scheduler.
	leastPause = 900
	// leastSteps is how many steps a claim about the usual step needs.
	leastSteps = 50
)

func (a analysis) prefillStalls() *Finding {
	var stalls records.Sample
	for _, r := range a.Requests {
		for _, delay := range r.Delays {
			if delay.Name == semconv.Interference {
				stalls.Add(delay.Duration())
			}
		}
	}
	lost := a.TimeIn(semconv.Interference)
	// With no stall, only requests that were prefilling were delayed.
	if len(stalls) == 0 || lost < leastInterferenceShare*a.total {
		return nil
	}
	victim, _ := worst(a.Requests, timeIn(semconv.Interference))
	f := &Finding{
		Kind: "prefill_stalls_decode", Title: "Prefill stalls the requests that are decoding",
		Share: lost / a.total, Example: victim.Trace,
		Try: sentences(a.advice(engine.ShorterPrefills), "Only separate prefill instances remove them."), stepTokens: -1,
	}
	if a.advice(engine.ShorterPrefills) == "" {
		f.Try, f.stepTokens = "Separate prefill instances remove the stalls.", 0
	}
	f.note("Others' prefill added %s to requests. The longest stall lasted %s.", lost.Duration(), stalls.Max().Duration())
	if decodeStep := medianDuration(records.StepsIn(a.Steps, semconv.Decode)); decodeStep.Known() {
		f.note("The median decode step takes %s.", decodeStep.Duration())
	}
	byPrefill := func(r *records.Request) value {
		if r.Get(measure.SlowedSteps).Known() {
			return records.Unknown
		}
		return r.Get(measure.CostToOthers) - r.Get(measure.QueueCostToOthers).Or(0)
	}
	if culprit, cost := worst(a.Requests, byPrefill); culprit != nil {
		f.note("%q, with %s prompt tokens, cost the others most: %s.",
			culprit.ID, culprit.InputTokens().Short(), cost.Duration())
		if culprit.InputTokens() < shortPrompt {
			f.stepTokens = 0
			f.Try = "The prompts are short, so smaller chunks will help little. " +
				"Separate prefill instances remove the stalls, and a smaller batch spreads each over fewer requests."
		}
	}
	return f
}

// schedulerOverhead looks at the wait before decode steps, when requests are surely ready to run.
func (a analysis) schedulerOverhead() *Finding {
	var waits, schedules, executions records.Sample
	var lost value
	overlapped := false
	for _, scheduler := range a.Schedulers {
		for i := 1; i < len(scheduler.Steps); i++ {
			before, step := scheduler.Steps[i-1], scheduler.Steps[i]
			wait := max(records.Milliseconds(step.Execute.Start-before.Execute.End), 0)
			if step.Phase != semconv.Decode || step.Uncertain || step.Schedule.End == 0 || wait >= leastPause {
				continue
			}
			waits.Add(wait)
			schedules.Add(step.Schedule.Duration())
			executions.Add(step.Duration())
			lost += requestTime(step, wait)
			overlapped = overlapped || step.Overlapped()
		}
	}
	wait, execution := waits.Median(), executions.Median()
	if len(waits) < leastSteps || wait < leastIdleShare*(wait+execution) {
		return nil
	}
	f := &Finding{
		Kind: "scheduler_overhead", Title: "The model waits for the scheduler between steps", Share: lost / a.total,
		Try: "Give the engine's process a core of its own, and lower the profiler's level.",
	}
	f.note("Before the median decode step, of %s, the model is idle for %s.", execution.Duration(), wait.Duration())
	f.note("The scheduling pass takes %s. The rest is spent outside it, as on handling outputs.",
		schedules.Median().Duration())
	if !overlapped {
		f.Try = sentences(a.advice(engine.AsyncScheduling), f.Try)
	}
	return f
}

// mostCommon returns the key with the highest count, and the first in order among equals.
func mostCommon(counts map[string]int) (key string, count int) {
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		if counts[k] > count {
			key, count = k, counts[k]
		}
	}
	return key, count
}
