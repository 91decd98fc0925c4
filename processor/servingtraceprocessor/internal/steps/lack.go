package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// Lack is a kind of row that the source should have had for a step.
type Lack uint8

// The kinds.
const (
	LacksNothing Lack = iota
	LacksPass
	LacksSampling
	LacksForward
	LacksCacheState
	LacksQueueLengths
	LacksLaunch

	LackCount
)

// Lack returns the first thing that a step with a result lacks.
func (s *Scheduler) Lack(step *Step) Lack {
	has := func(id measure.ID) bool {
		_, known := step.Load.Get(id)
		return known
	}
	switch traits := s.Process.Traits; {
	case traits.MemberCounts == event.NoCounts:
		return LacksNothing // Such a source does not see the scheduler.
	case step.ScheduleEnd == 0 || step.OnlyCalls:
		return LacksPass
	case s.collects() && !step.HandedOver:
		return LacksLaunch
	case traits.StepEnd != event.EndsWithCall && len(step.runs) > 0 && step.Sampled == 0:
		return LacksSampling
	case step.Sampled != 0 && !slices.ContainsFunc(step.runs, func(run workerRun) bool { return run.forwardEnd != 0 }):
		return LacksForward
	case !has(measure.CacheUsage) && !has(measure.FreeBlocks):
		return LacksCacheState
	case !has(measure.Waiting) || (!has(measure.Running) && !traits.Requeues):
		return LacksQueueLengths
	}
	return LacksNothing
}
