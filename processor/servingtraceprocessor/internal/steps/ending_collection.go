package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
)

// endsWithCollection is for a scheduler that launches a step, and later collects its result.
// It may launch the next step in between.
//
// A result names its step only by its members. Where a recording begins in mid-flight, the first result can be
// of a step that was not recorded, and have the members of one that was. That shows only when the batch changes,
// so the steps wait until then.
type endsWithCollection struct{}

func (endsWithCollection) finished(s *Scheduler, step *Step) int64 {
	if s.ResultsInDoubt && step.Returned != 0 {
		return step.Returned + proofWait
	}
	return step.Returned
}

func (endsWithCollection) provisional(*Scheduler) bool { return false }

func (endsWithCollection) learn(*Scheduler, *Step) {}

func (endsWithCollection) result(_ *Scheduler, step *Step) int64 { return step.Returned }

func (s *Scheduler) collects() bool { return s.Process.Traits.StepEnd == event.EndsWithCollection }

// DoubtResults is told that steps before the latest were not recorded.
func (s *Scheduler) DoubtResults() { s.ResultsInDoubt = s.collects() }

// noteOverlap is given a step that is about to open.
func (s *Scheduler) noteOverlap(step *Step) {
	step.Overlapped = s.Awaited() != nil
	if last := len(s.open) - 1; last >= 0 && s.open[last].Overlapped && !step.Overlapped && step.ListedWork == event.Decoding {
		s.ResultsInDoubt = true // The launch before this one may be lost.
	}
}

// Awaited returns the latest step if its result is yet to come, or nil.
func (s *Scheduler) Awaited() *Step {
	if last := len(s.open) - 1; last >= 0 && s.open[last].awaitsResult() {
		return s.open[last]
	}
	return nil
}

// IdlesAfter reports whether a settled step was followed by a wait, which shows that no request was left to run.
func (s *Scheduler) IdlesAfter(step *Step) bool {
	if len(s.open) == 0 {
		return true
	}
	wait := s.open[0].Began() - step.End
	return wait > step.End-step.Start || (wait > 0 && step.Overlapped && step.Shape.PrefillRequests == 0)
}

func (s *Step) awaitsResult() bool { return s.Returned == 0 && s.PausedAt == 0 }

// batch tells the lists of two steps that follow each other apart.
type batch struct {
	firstID string
	work    event.Work
	size    int
}

func (s *Step) batch() batch { return batch{s.FirstID, s.ListedWork, len(s.Members)} }

// Collect gives a result to its step. It reports false if that step was not recorded.
func (s *Scheduler) Collect(e *event.Event) bool {
	s.hear(e)
	first := e.Members.First()
	collected := batch{firstID: string(first.ID), work: first.Work}
	for range e.Members.All() {
		collected.size++
	}
	// Results come in order, so a step before the last one that has its result will get none.
	next := len(s.open)
	for next > 0 && s.open[next-1].awaitsResult() {
		next--
	}
	repeats := next > 0 && s.open[next-1].PausedAt == 0 && s.open[next-1].batch() == collected
	awaited := s.open[next:]
	fits := func(step *Step) bool { return e.Members == nil || step.batch() == collected }
	if at := slices.IndexFunc(awaited, fits); at >= 0 {
		awaited[at].Returned, awaited[at].LastEvent = e.End, e.End
		if next > 0 && s.open[next-1].PausedAt == 0 && !repeats && e.Members != nil {
			s.ResultsInDoubt = false
		}
		return true
	}
	if repeats && s.ResultsInDoubt {
		shiftResults(s.open[:next], e.End)
	} else if len(awaited) > 0 {
		awaited[0].NotBefore = e.End
	}
	s.ResultsInDoubt = false
	return false
}

// shiftResults gives each of the latest steps with one batch the result of the step after it, and the last one end.
func shiftResults(returned []*Step, end int64) {
	last := returned[len(returned)-1]
	for _, step := range slices.Backward(returned) {
		if step.PausedAt != 0 || step.Returned == 0 || step.Overlapped || step.batch() != last.batch() {
			return
		}
		step.NotBefore, step.Returned, step.LastEvent = step.Returned, end, end
		end = step.NotBefore
	}
}
