package steps

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// AddProfile gives what a profiler measured to the step that it is of. It reports
// false if there is none, or if more than one fits.
func (s *Scheduler) AddProfile(e *event.Event) bool {
	candidates := s.open
	if e.Process.PID == s.Process.PID && len(candidates) > 0 {
		// A scheduler that runs the model itself does so right after its pass.
		candidates = candidates[len(candidates)-1:]
	}
	var found *Step
	for _, step := range candidates {
		_, traced := step.Measured.Get(measure.HostTime)
		if traced || step.Profile != nil || s.finished(step) != 0 || !step.Shape.fits(e) {
			continue
		}
		if found != nil {
			return false
		}
		found = step
	}
	if found == nil {
		return false
	}
	found.Measured.Absorb(measure.OfStep, e.Values)
	if e.Details != nil {
		found.Profile = e.Details.Attributes
	}
	return true
}

func (s Shape) fits(e *event.Event) bool {
	agree := func(a, b int64) bool { return a == b || a == event.Unknown || b == event.Unknown }
	return agree(e.Count(measure.BatchRequests), s.Requests) && agree(e.Count(measure.BatchTokens), s.Tokens)
}
