package steps

import "github.com/servingtrace/servingtrace/internal/measure"

// SetLoad takes in the state of the queues and the cache. It holds for the steps that follow.
func (s *Scheduler) SetLoad(values measure.Values) {
	for _, value := range values {
		s.load.Set(value.ID, value.Number)
	}
}

// ForgetLoad is for when that state may have changed unseen.
func (s *Scheduler) ForgetLoad() { s.load = nil }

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
