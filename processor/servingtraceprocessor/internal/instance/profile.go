package instance

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// recordingWithin is how recently a scheduler must have been heard for its steps to count as being recorded.
const recordingWithin = int64(900 * time.Millisecond)

// addProfile adds a profiled step's figures to the recorded step. It becomes a step
// of its own only where nothing is being recorded, so that none counts twice.
func (in *Instance) addProfile(e *event.Event) {
	if s := in.schedulerOfWorker(e); s != nil && s.AddProfile(e) {
		return
	}
	recorded := slices.ContainsFunc(in.schedulers.all, func(s *scheduler) bool { return s.Idle(e) < recordingWithin })
	if recorded || !in.env.ServerSpans.ClaimStep(e.Process.PID, e.End) {
		in.env.Tally.UnmatchedProfiles++
		return
	}
	in.output.ProfiledStep(in.ids.Step(e.Process.Host, e.Process.PID, e.End), e)
}
