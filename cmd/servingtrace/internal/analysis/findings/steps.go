package findings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	leastInterferenceShare = 0.1
	shortPrompt            = 256
	// leastIdleShare is of the median decode step and the wait before it.
	leastIdleShare = 0.2
	// silence is the wait, in milliseconds, from which the engine was idle or not recorded.
	silence = 900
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
	lost := a.Part(semconv.Interference)
	// Without a stall it was prefills that delayed each other.
	if len(stalls) == 0 || lost < leastInterferenceShare*a.total {
		return nil
	}
	victim, _ := worst(a.Requests, func(r *records.Request) value { return r.Part(semconv.Interference) })
	f := &Finding{
		Kind: "prefill_stalls_decode", Title: "Prefill stalls the requests that are decoding", Share: lost / a.total, Example: victim.Trace,
		Evidence: []string{fmt.Sprintf("Others' prefill added %s to requests. Stalls: %d, the longest %s; the median decode step takes %s.",
			lost.Duration(), len(stalls), stalls.Max().Duration(),
			records.Gather(records.StepsIn(a.Steps, semconv.Decode), (*records.Step).Duration).Median().Duration())},
		Try: a.advice(
			"Cut prompts into smaller chunks with a lower --max-num-batched-tokens or --long-prefill-token-threshold: stalls get shorter, "+
				"and first tokens later. Only separate prefill instances remove them.",
			"Lower maxPrefillTokens or maxPrefillBatchSize, or turn on SplitFuse: stalls get shorter, and first tokens later. "+
				"Only separate prefill instances remove them."),
	}
	if culprit, cost := worst(a.Requests, func(r *records.Request) value { return r.CostToOthers }); culprit != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%q, with %s prompt tokens, cost the others most: %s.", culprit.ID, culprit.InputTokens.Short(), cost.Duration()))
		if culprit.InputTokens < shortPrompt {
			f.Try = "The prompts are short, so smaller chunks will help little. Separate prefill instances remove the stalls, and a smaller batch spreads each over fewer requests."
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
			if step.Phase != semconv.Decode || step.Schedule.End == 0 || wait >= silence {
				continue
			}
			waits.Add(wait)
			schedules.Add(step.Schedule.Duration())
			executions.Add(step.Duration())
			lost += felt(step, wait)
			overlapped = overlapped || step.Overlapped
		}
	}
	wait, execution := waits.Median(), executions.Median()
	if len(waits) < leastSteps || wait < leastIdleShare*(wait+execution) {
		return nil
	}
	f := &Finding{
		Kind: "scheduler_overhead", Title: "The model waits for the scheduler between steps", Share: lost / a.total,
		Evidence: []string{
			fmt.Sprintf("Before the median decode step, of %s, the model is idle for %s.", execution.Duration(), wait.Duration()),
			fmt.Sprintf("The scheduling pass takes %s. The rest is spent outside it, as on handling outputs.", schedules.Median().Duration()),
		},
		Try: "Give the engine's process a core of its own, and lower the profiler's level.",
	}
	if !overlapped {
		f.Try = "Schedule while the model runs, with " + a.advice("--async-scheduling", "MINDIE_ASYNC_SCHEDULING_ENABLE=1") + ". " + f.Try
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
