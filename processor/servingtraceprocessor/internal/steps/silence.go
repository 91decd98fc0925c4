package steps

import (
	"cmp"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// A source that can be paused unmarked leaves a long silence open to two readings. Either
// recording was off, and what follows is of a later step; or the engine stalled, and it is of
// the same one. So the workers' events are held back until the requests' counts tell which.

// proofWait is how long the steps after a silence wait for its explanation. The requests that
// came during a stall are prefilled first, and only the next decode step has the proof.
const proofWait = int64(10 * time.Second)

// maxHeld is more than the stages of eight ranks over that time.
const maxHeld = 50_000

// silence is such a silence during a step, for as long as it is unexplained.
type silence struct {
	// at is when it grew long enough to be a pause, or zero if there is none.
	at   int64
	held []event.Event
}

// Idle returns for how long before an event nothing was heard of any step.
func (s *Scheduler) Idle(e *event.Event) int64 {
	return cmp.Or(e.Start, e.End) - s.LastHeard
}

// hear is told of each event of a step or a worker.
func (s *Scheduler) hear(e *event.Event) {
	if traits := s.Process.Traits; traits.MayHavePaused(s.Idle(e)) {
		at := s.LastHeard + int64(traits.ShortestPause)
		for _, step := range s.open {
			if step.PausedAt == 0 {
				step.PausedAt = at
				s.silence.at = cmp.Or(s.silence.at, at)
			}
		}
	}
	s.LastHeard = max(s.LastHeard, e.End)

	// One long span that was recorded whole explains the silence in it.
	spans := func(at int64) bool { return e.Start != 0 && e.Start < at && at <= e.End }
	for _, step := range s.open {
		if spans(step.PausedAt) {
			step.PausedAt = 0
		}
	}
	if spans(s.silence.at) {
		s.releaseHeld()
	}
}

// hold reports whether it has kept an event back, to apply it when the silence is explained.
func (s *Scheduler) hold(e *event.Event) bool {
	if len(s.silence.held) >= maxHeld {
		s.releaseHeld()
	}
	if s.silence.at == 0 {
		return false
	}
	s.silence.held = append(s.silence.held, *e)
	return true
}

// NoteNoStepMissed is told that the requests' counts leave no room for an unrecorded step from
// one time until another. A silence between the two was a stall of the engine.
func (s *Scheduler) NoteNoStepMissed(from, until int64) {
	if s.silence.at <= from || s.silence.at > until {
		return
	}
	for _, step := range s.open {
		if step.PausedAt >= s.silence.at && step.PausedAt <= until {
			step.PausedAt = 0
		}
	}
	s.releaseHeld()
}

// AssumePause is told that no proof of a stall is to be expected.
func (s *Scheduler) AssumePause() { s.releaseHeld() }

// silenceDeadline returns when to stop waiting for proof, or event.EndOfTime.
func (s *Scheduler) silenceDeadline() int64 {
	for _, step := range s.open {
		if s.silence.at != 0 && step.dispatched() >= s.silence.at {
			return step.dispatched() + proofWait
		}
	}
	return event.EndOfTime
}

func (s *Scheduler) releaseHeld() {
	held := s.silence.held
	s.silence = silence{}
	for i := range held {
		if e := &held[i]; e.Kind == event.Replied {
			s.placeReply(e)
		} else {
			s.placeStage(e)
		}
	}
}
