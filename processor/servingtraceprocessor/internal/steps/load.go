package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// SetLoad takes in the state of the queues and the cache. It holds for the steps that follow.
func (s *Scheduler) SetLoad(values measure.Values) {
	for _, value := range values {
		if value.ID == measure.Waiting && s.JustQueued {
			value.Number++
			s.JustQueued = false
		}
		s.load.Set(value.ID, value.Number)
	}
}

// ForgetLoad is for when that state may have changed unseen.
func (s *Scheduler) ForgetLoad() { s.load = nil }

// ForgetWaiting is for when requests leave the queue. A row with its new length follows.
func (s *Scheduler) ForgetWaiting() { s.load.Delete(measure.Waiting) }

// takeLoad returns the state for a new step. Each step changes the cache, so that holds for one step only.
func (s *Scheduler) takeLoad() measure.Values {
	load := slices.Clone(s.load)
	s.load.Delete(measure.FreeBlocks)
	s.load.Delete(measure.CacheUsage)
	return load
}

// CheckLoad takes the queues' lengths from a step whose members show them to be stale. It
// concerns a source that gives them only when they change, and not when a request ends.
func (s *Scheduler) CheckLoad(step *Step) {
	running, known := step.Load.Get(measure.Running)
	if !known || s.Process.Traits.StepEnd != event.EndsWithCallOrSampling {
		return
	}
	s.MissesReleases = !s.RecordsReleases && (s.MissesReleases || int64(running) > step.Shape.Requests)
	if s.MissesReleases || int64(running) < step.Shape.Requests {
		step.Load.Delete(measure.Running)
		step.Load.Delete(measure.Waiting)
	}
}

// ShortenQueue notes that a request left a queue. No row gives the lengths when a request ends.
func (s *Scheduler) ShortenQueue(queue measure.ID) {
	if length, known := s.load.Get(queue); known {
		s.load.Set(queue, max(length-1, 0))
	}
}

// HasBacklog reports whether the scheduler may have requests besides those of its latest step.
func (s *Scheduler) HasBacklog() bool {
	waiting, known := s.load.Get(measure.Waiting)
	swapped, _ := s.load.Get(measure.Swapped)
	if !known || waiting+swapped > 0 {
		return true
	}
	running, _ := s.load.Get(measure.Running)
	return len(s.open) > 0 && int64(running) > s.open[len(s.open)-1].Shape.Requests
}
