package steps

import "github.com/servingtrace/servingtrace/internal/event"

// AddProfile gives a profiler's figures to the step that they are of. It reports
// false if there is none, or if more than one fits.
func (g *Engine) AddProfile(e *event.Event) bool {
	open := g.Open
	if e.Process.PID == g.Process.PID && len(open) > 0 {
		// A scheduler that runs the model itself does so right after its pass.
		open = open[len(open)-1:]
	}
	var found *Step
	for _, step := range open {
		if step.Profile != nil || g.finished(step) != 0 || !step.Shape.fits(e.Figures) {
			continue
		}
		if found != nil {
			return false
		}
		found = step
	}
	if found != nil && e.Details != nil {
		found.Profile = e.Details.Attributes
	}
	return found != nil
}

func (s Shape) fits(figures event.Figures) bool {
	requests, hasRequests := figures.Get(event.BatchRequests)
	tokens, hasTokens := figures.Get(event.BatchTokens)
	return (!hasRequests || int64(requests) == s.Requests) && (!hasTokens || int64(tokens) == s.Tokens)
}
