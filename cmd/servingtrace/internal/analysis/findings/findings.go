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
	// Scheduler names the instance or data-parallel rank that it is about. It is empty where
	// no steps were recorded, and on a finding about the ranks of a model.
	Scheduler string `json:"scheduler,omitempty"`
	// Share is the part of all request time that it accounts for, from 0 to 1.
	Share    value    `json:"share_of_request_time"`
	Evidence []string `json:"evidence"`
	Try      string   `json:"try"`
	// Example is the trace that shows it best, if one does.
	Example pcommon.TraceID `json:"-"`

	// stepTokens is 1 if Try raises the limit on a step's tokens, and -1 if it lowers that.
	stepTokens int
}

// schedulersOfAKind is how many schedulers get a finding of one kind. A fleet would otherwise repeat it for each pod.
const schedulersOfAKind = 3

// analysis holds what several rules need.
type analysis struct {
	// Recording holds one scheduler's part of whole, or all of it.
	*records.Recording
	whole *records.Recording
	// queued holds the requests whose wait in this scheduler's queue has a known cause.
	queued []*records.Request
	// total is all request time. Without requests, each step counts once for each of its members.
	total value
}

// Of returns the recording's findings, the costliest first. A sweep's bursts queue
// and stall by design, so those rules are not applied to one.
func Of(rec *records.Recording, isSweep bool) []Finding {
	var across Across
	found := OfPart(rec, isSweep, &across)
	return ranked(append(found, across.Finish()...))
}

// Across holds the rules that one part of a recording would mislead. The zero value is ready for use.
type Across struct {
	speed speedChanges
	loads loads
}

// Finish returns their findings, once all parts have been given to OfPart.
func (a *Across) Finish() []Finding {
	found := a.speed.finish()
	if f := a.loads.uneven(); f != nil {
		found = append(found, *f)
	}
	return found
}

// OfPart is Of for the next part of a recording, without the rules that it leaves to across.
func OfPart(rec *records.Recording, isSweep bool, across *Across) []Finding {
	if !isSweep {
		across.speed.add(rec)
	}
	across.loads.add(rec)
	whole := analysis{Recording: rec, whole: rec, total: totalTime(rec)}
	found := []Finding{}
	if len(rec.Schedulers) == 0 {
		found = append(found, whole.apply(isSweep)...)
	}
	for _, part := range bySchedulers(rec) {
		for _, f := range part.apply(isSweep) {
			f.Share *= part.total / whole.total
			f.about(part.Schedulers[0].String(), len(rec.Schedulers))
			found = append(found, f)
		}
	}
	// These compare ranks, and name the one that stands out.
	for _, f := range []*Finding{whole.unevenRanks(), whole.hotExpert()} {
		if f != nil {
			found = append(found, *f)
		}
	}
	return ranked(found)
}

func ranked(found []Finding) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.Share.Or(0), a.Share.Or(0)) })
	return withoutRepeats(found)
}

// about names the finding's scheduler, which is one of so many.
func (f *Finding) about(scheduler string, schedulers int) {
	f.Scheduler = scheduler
	if schedulers > 1 {
		f.Evidence = slices.Insert(f.Evidence, 0, "This is about "+scheduler+".")
	}
}

// apply applies the rules that are about one scheduler.
func (a analysis) apply(isSweep bool) (found []Finding) {
	rules := []func() *Finding{a.kvShortage, a.slowSampling, a.slowSteps, a.schedulerOverhead, a.kvTransfer}
	if !isSweep {
		rules = append(rules, a.batchLimit, a.prefillStalls, a.frontEnd)
	}
	for _, rule := range rules {
		if finding := rule(); finding != nil {
			found = append(found, *finding)
		}
	}
	noteOpposites(found)
	return found
}

// noteOpposites says so where one finding asks for more tokens in a step, and another for fewer.
func noteOpposites(found []Finding) {
	more := slices.IndexFunc(found, func(f Finding) bool { return f.stepTokens > 0 })
	fewer := slices.IndexFunc(found, func(f Finding) bool { return f.stepTokens < 0 })
	if more < 0 || fewer < 0 {
		return
	}
	cheaper, costlier := &found[more], &found[fewer]
	if cheaper.Share > costlier.Share {
		cheaper, costlier = costlier, cheaper
	}
	cheaper.Try += fmt.Sprintf(" That works against %q, which costs more; `servingtrace tune` weighs the two.", costlier.Title)
}

func totalTime(rec *records.Recording) value {
	if total := rec.RequestTime(); total > 0 {
		return total
	}
	return records.Sum(rec.Steps, func(s *records.Step) value { return requestTime(s, s.Duration()) })
}

// bySchedulers splits a recording. A disaggregated request goes with its decode half, but for its wait in the queue.
func bySchedulers(rec *records.Recording) (parts []*analysis) {
	partOf := map[*records.Scheduler]*analysis{}
	for _, s := range rec.Schedulers {
		own := &records.Recording{
			Steps: s.Steps, Schedulers: []*records.Scheduler{s}, Engines: []string{s.Engine}, Start: rec.Start, End: rec.End,
		}
		partOf[s] = &analysis{Recording: own, whole: rec}
		parts = append(parts, partOf[s])
	}
	for _, r := range rec.Requests {
		if part := partOf[rec.SchedulerFor(r.Scheduler)]; part != nil {
			part.Requests = append(part.Requests, r)
		}
		if part := partOf[rec.SchedulerFor(r.Queue.Scheduler)]; part != nil && r.Queue.Cause != "" {
			part.queued = append(part.queued, r)
		}
	}
	for _, part := range parts {
		part.total = totalTime(part.Recording)
	}
	return parts
}

// withoutRepeats keeps the first findings of each kind. The last of them says how many were left out.
func withoutRepeats(found []Finding) []Finding {
	all, seen := map[string]int{}, map[string]int{}
	for _, f := range found {
		all[f.Kind]++
	}
	kept := []Finding{}
	for _, f := range found {
		seen[f.Kind]++
		if further := all[f.Kind] - schedulersOfAKind; seen[f.Kind] == schedulersOfAKind && further > 0 {
			f.note("Further schedulers with this finding, at a lower cost: %d.", further)
		}
		if seen[f.Kind] <= schedulersOfAKind {
			kept = append(kept, f)
		}
	}
	return kept
}

// requestTime turns a delay of a step into request time: every member waits for it.
func requestTime(step *records.Step, delay value) value { return delay * step.BatchSize().Or(1) }

// advice returns what the recorded engine's row says on a topic, or "". A finding
// about the whole of a recording of several engines gets none.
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
