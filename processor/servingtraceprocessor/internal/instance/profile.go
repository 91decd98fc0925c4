package instance

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// profile adds a profiled step's figures to the recorded step. It becomes a step
// of its own only where nothing is being recorded, so that none counts twice.
func (in *Instance) profile(e *event.Event) {
	if engine := in.engineOfWorker(e); engine != nil && engine.AddProfile(e) {
		return
	}
	if slices.ContainsFunc(in.Engines, func(g *steps.Engine) bool { return g.Idle(e) < steps.ShortestHole }) {
		in.tally.UnmatchedProfiles++
		return
	}
	in.output.ProfiledStep(in.Source.Step(e.Process.Host, e.Process.PID, e.End), e)
}
