// Package findings names the common causes of slow serving that a recording shows.
// docs/findings.md states each rule: keep the two alike.
package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
)

type value = records.Value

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
	*records.Recording
	// total is all request time. Without requests, each step counts once for each of its members.
	total  value
	queues queues
}

// Of returns the recording's findings, the costliest first. A sweep's bursts queue
// and stall by design, so those rules are not applied to one.
func Of(rec *records.Recording, isSweep bool) []Finding {
	a := analysis{Recording: rec, total: rec.RequestTime(), queues: explainQueues(rec)}
	if a.total == 0 {
		a.total = records.Gather(rec.Steps, func(s *records.Step) value { return requestTime(s, s.Duration()) }).Sum()
	}
	found := []Finding{}
	rules := []func() *Finding{a.kvShortage, a.slowSampling, a.slowSteps, a.schedulerOverhead, a.unevenLoad, a.unevenRanks}
	rules = append(rules, a.hotExpert, a.kvTransfer)
	if !isSweep {
		rules = append(rules, a.batchLimit, a.prefillStalls, a.frontEnd)
	}
	for _, rule := range rules {
		if finding := rule(); finding != nil {
			found = append(found, *finding)
		}
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.Share.Or(0), a.Share.Or(0)) })
	return found
}

// requestTime turns a delay of a step into request time: every member waits for it.
func requestTime(step *records.Step, delay value) value { return delay * step.BatchSize().Or(1) }

// advice returns what the recorded engine's row says on a topic, or "". A recording
// of several engines gets none, since a finding does not say which one it is about.
func (a analysis) advice(topic engine.Topic) string {
	if len(a.Engines) != 1 {
		return ""
	}
	return engine.NamedOrBlank(a.Engines[0]).Advice[topic]
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// note adds a sentence of evidence.
func (f *Finding) note(format string, args ...any) {
	f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
}

// timeIn returns a function that gives one part of a request's budget.
func timeIn(part string) func(*records.Request) value {
	return func(r *records.Request) value { return r.TimeIn(part) }
}

func medianDuration(steps []*records.Step) value {
	return records.Gather(records.Certain(steps), (*records.Step).Duration).Median()
}

// worst returns the item with the greatest known value, if that is above zero.
func worst[T any](items []T, of func(T) value) (found T, most value) {
	for _, item := range items {
		if v := of(item); v > most {
			found, most = item, v
		}
	}
	return found, most
}
