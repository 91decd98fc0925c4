package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
)

// This file is for a scheduler whose passes list no members, as with those that vllm-ascend puts in
// place of vLLM's. A step then opens only when its call ends, after most of the workers' stages.

// lacksPasses reports whether the steps have so far been known by their calls alone.
func (s *Scheduler) lacksPasses() bool {
	return !s.RecordsPasses && (s.Process.Traits.StepEnd == event.EndsWithCallOrSampling || s.collects())
}

// holdForCall reports whether it has kept back a stage of a step that is yet to open.
func (s *Scheduler) holdForCall(e *event.Event) bool {
	if !s.lacksPasses() || e.Role == event.Scheduling {
		return false
	}
	worker := WorkerOf(e)
	followsHeld := slices.ContainsFunc(s.beforeCall, func(held event.Event) bool { return WorkerOf(&held) == worker })
	if !followsHeld && (e.Role != event.Forward || !s.beginsLaterStep(e)) {
		return false
	}
	s.beforeCall = append(makeRoom(s.beforeCall, s.env), *e)
	return true
}

func (s *Scheduler) beginsLaterStep(forward *event.Event) bool {
	last := len(s.open) - 1
	return last < 0 || s.open[last].runOf(WorkerOf(forward)) != nil || s.overBy(last, forward.Start)
}

// placeHeldForCall places the stages that were kept back, or keeps them back again.
func (s *Scheduler) placeHeldForCall() {
	held := s.beforeCall
	s.beforeCall = nil
	for i := range held {
		s.placeStage(&held[i])
	}
}

// completeFromCall gives a step that its call has opened what came before the call's end.
func (s *Scheduler) completeFromCall(step *Step) {
	// Only a pass that lists its members also says who left the queue.
	s.ForgetLoad()
	step.Load = nil
	if !s.lacksPasses() {
		return
	}
	s.claimPass(step)
	s.placeHeldForCall()
	if step.HandOver == 0 && len(step.runs) > 0 {
		step.HandOver, step.StartsWithWorker = step.Returned, true
		for _, stage := range step.Stages {
			step.HandOver = min(step.HandOver, stage.Start)
		}
	}
}

// claimPass gives a step the last pass before its call. The passes before that one chose nothing.
func (s *Scheduler) claimPass(step *Step) {
	s.unplaced = slices.DeleteFunc(s.unplaced, func(stage Stage) bool {
		if stage.Role != event.Scheduling {
			return false
		}
		if stage.End <= step.HandOver && !s.Process.Traits.MayHavePaused(step.HandOver-stage.End) {
			step.ScheduleStart, step.ScheduleEnd = stage.Start, stage.End
		}
		return true
	})
}

// Taken returns when the step's members left the queue, or zero if that is not known.
func (s *Step) Taken() int64 {
	if s.ScheduleStart != 0 || !s.OnlyCalls || s.Overlapped {
		return s.ScheduleStart
	}
	return s.HandOver
}
