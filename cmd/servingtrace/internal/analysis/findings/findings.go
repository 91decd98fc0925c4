// Package findings names the common causes of slow serving that a run shows.
// docs/findings.md states each rule: keep the two alike.
package findings

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

type value = records.Value

const mindie = "mindie"

// Finding is one cause, with what shows it and what to do.
type Finding struct {
	Kind  string `json:"kind"`
	Title string `json:"title"`
	// Share is the part of all request time that it accounts for, from 0 to 1.
	Share    value    `json:"share_of_request_time"`
	Evidence []string `json:"evidence"`
	Try      string   `json:"try"`
	// Example is the trace that shows it best, if one does.
	Example pcommon.TraceID `json:"-"`
}

// analysis holds what several rules need.
type analysis struct {
	*records.Run
	// total is all request time. Without requests, each step counts once for each of its members.
	total  value
	queues queues
}

// Of returns the run's findings, the costliest first. A sweep's bursts queue
// and stall by design, so those rules are not applied to one.
func Of(run *records.Run, isSweep bool) []Finding {
	a := analysis{Run: run, total: run.RequestTime(), queues: explainQueues(run)}
	if a.total == 0 {
		a.total = records.Gather(run.Steps, func(s *records.Step) value { return felt(s, s.Duration()) }).Sum()
	}
	found := []Finding{}
	rules := []func() *Finding{a.kvShortage, a.slowSampling, a.slowSteps, a.schedulerOverhead, a.unevenLoad, a.slowWorker}
	if !isSweep {
		rules = append(rules, a.batchLimit, a.prefillStalls)
	}
	for _, rule := range rules {
		if finding := rule(); finding != nil {
			found = append(found, *finding)
		}
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.Share.Or(0), a.Share.Or(0)) })
	return found
}

// felt turns a delay of a step into request time: every member waits for it.
func felt(step *records.Step, delay value) value { return delay * step.Requests.Or(1) }

// advice picks the text for the run's engine.
func (a analysis) advice(forVLLM, forMindIE string) string {
	if slices.Equal(a.Engines, []string{mindie}) {
		return forMindIE
	}
	return forVLLM
}

// worst returns the item with the greatest known figure, if that is above zero.
func worst[T any](items []T, figure func(T) value) (found T, most value) {
	for _, item := range items {
		if v := figure(item); v > most {
			found, most = item, v
		}
	}
	return found, most
}
