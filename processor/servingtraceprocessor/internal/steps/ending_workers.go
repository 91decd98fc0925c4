package steps

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
)

// endsOnWorkers is for a scheduler that records only the hand-over of a batch.
// Without the workers' files their reply stands in, if it waits for the result.
type endsOnWorkers struct{}

func (endsOnWorkers) finished(s *Scheduler, step *Step) int64 {
	if s.HasWorkers && (s.WorkersSample || s.RepliesEarly || s.LastEnd == 0) {
		return step.Sampled
	}
	return step.Replied
}

// Whether a reply waits for the result shows only in the output that follows the next one.
func (endsOnWorkers) provisional(s *Scheduler) bool { return !s.HasWorkers }

func (endsOnWorkers) learn(*Scheduler, *Step) {}

func (endsOnWorkers) result(s *Scheduler, step *Step) int64 {
	if run := s.outputRun(step); run != nil {
		return run.done
	}
	if s.RepliesEarly {
		return 0
	}
	if run := step.runOf(s.reporter); run != nil && run.done != 0 {
		return run.done // Its sampling was not recorded, but what followed was.
	}
	return step.Replied
}

// endRunAtReport lets the start of a worker's report stand in for the end of the
// stage between its sampling and that report, where that was not recorded.
func (s *Scheduler) endRunAtReport(report *event.Event) {
	step, run := s.lastRun(s.reporter)
	if run == nil || s.RepliesEarly || step.Replied != 0 || step.PausedAt != 0 || step != s.open[len(s.open)-1] {
		return
	}
	follows := func(stage Stage) bool { return stage.Role == event.After && stage.Worker == s.reporter }
	if !slices.ContainsFunc(step.Stages, follows) {
		run.done = max(run.done, report.Start)
	}
}

// Reply notes an answer of the workers.
func (s *Scheduler) Reply(e *event.Event) {
	s.hear(e)
	if !s.doubtsLateReplies() || !s.hold(e) {
		s.placeReply(e)
	}
}

// doubtsLateReplies reports whether a reply after a silence may be of another step.
// Without the workers' files every step is a silence.
func (s *Scheduler) doubtsLateReplies() bool { return s.HasWorkers && !s.RepliesEarly }

// placeReply gives a reply to the last step before it: the scheduler has one batch out at a time.
func (s *Scheduler) placeReply(e *event.Event) {
	for _, step := range slices.Backward(s.open) {
		if step.dispatched() > e.End {
			continue
		}
		if step.Replied == 0 && (step.PausedAt == 0 || !s.doubtsLateReplies()) {
			step.Replied, step.LastEvent = cmp.Or(e.Start, e.End), e.End
		}
		return
	}
}

// NoteLateOutput is told of output that came after the request's next step was
// scheduled. If that step has been answered too, answers do not wait for results.
func (s *Scheduler) NoteLateOutput() {
	if n := len(s.open); n > 0 && s.open[n-1].Replied != 0 {
		s.RepliesEarly = true
	}
}
