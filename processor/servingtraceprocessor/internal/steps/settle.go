package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

const (
	// stragglerWait is how long a step with a result stays open for slower ranks' stages.
	stragglerWait = int64(500 * time.Millisecond)
	// maxOpen is far above what pipelining keeps in flight, and what stragglerWait holds back.
	maxOpen = 256
)

// Deadline returns when the oldest open step settles if no further event comes,
// or event.EndOfTime. A step still without a result is given up after patience.
func (s *Scheduler) Deadline(patience int64) int64 {
	if len(s.open) == 0 {
		return event.EndOfTime
	}
	return min(s.resultDeadline(patience), s.silenceDeadline())
}

func (s *Scheduler) resultDeadline(patience int64) int64 {
	oldest := s.open[0]
	if len(s.open) > maxOpen {
		return oldest.LastEvent
	}
	provisional := s.ending().provisional(s)
	// Workers take steps in order: once a later one is done, so is this one.
	for _, later := range s.open[1:] {
		switch at := s.finished(later); {
		case at == 0:
		case provisional || s.env.AwaitsRemote:
			return at + stragglerWait
		default:
			return at
		}
	}
	if s.finished(oldest) != 0 && (!provisional || len(s.open) == 1) {
		if s.mayOutlastCall(oldest) {
			return oldest.LastEvent + proofWait
		}
		return oldest.LastEvent + stragglerWait
	}
	return oldest.LastEvent + patience
}

// Settle closes the oldest open step and returns it. If it has a result, it also has
// all of its stages and, but for a suspect, its verdict. Pass it to Finish afterwards.
func (s *Scheduler) Settle() *Step {
	step := s.open[0]
	if step.PausedAt != 0 || s.silenceDeadline() != event.EndOfTime {
		s.AssumePause()
	}
	s.open = slices.Delete(s.open, 0, 1)
	s.ending().learn(s, step)
	end := s.ending().result(s, step)
	step.NextPass = end
	if len(s.open) > 0 {
		step.NextPass = s.open[0].Taken()
	}

	// A step that was handed over early starts when the one before it ends.
	previousEnd := max(s.LastEnd, step.NotBefore)
	previousEndUnknown := s.LastEndUnknown && step.NotBefore == 0
	startUnknown := step.HandOver == 0 || (previousEndUnknown && (step.Overlapped || s.RepliesEarly))
	s.LastEnd, s.LastEndUnknown = max(s.LastEnd, end), end == 0
	if end == 0 || startUnknown {
		*s.env.UnmatchedStages += int64(len(step.Stages))
		return step
	}
	step.Start, step.End = min(max(step.HandOver, previousEnd), end), end
	step.Overlapped = step.Overlapped || step.Start > step.HandOver
	s.claimUnplaced(step)
	s.claimRemote(step)
	s.findOverlap(step, previousEnd)
	s.judge(step)
	return step
}

// Finish learns from a settled step, and takes back its memory. The step must not be used again.
func (s *Scheduler) Finish(step *Step) {
	if step.HasResult() {
		s.learnDuration(step)
	}
	s.spareStages = step.Stages[:0]
}
