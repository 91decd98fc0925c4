package steps_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
)

var pausable = event.Traits{StepEnd: event.EndsOnWorkers, ShortestPause: 900 * time.Millisecond}

// silentStep records a step with two seconds of silence between its forward pass and its sampling.
func silentStep(r *rig) {
	r.schedule(10, 11)
	r.stage(2, event.Forward, 12, 15)
	r.stage(2, event.Sample, 2015, 2020)
	r.schedule(2021, 2022)
}

func TestALongSilenceInAStep(t *testing.T) {
	const stalled = "11-2020 2:12-15 2:2015-2020"
	runScenarios(t, pausable, []scenario{
		{"is a stall if no step was missed", func(r *rig) {
			silentStep(r)
			r.NoteNoStepMissed(10*ms, 2022*ms)
		}, []string{stalled, "cut"}},
		{"is a pause in the recording without that proof", func(r *rig) {
			silentStep(r)
		}, []string{"cut", "cut"}},
		{"is a pause if the proof is of another time", func(r *rig) {
			silentStep(r)
			r.NoteNoStepMissed(2000*ms, 2022*ms)
		}, []string{"cut", "cut"}},
		{"stays a pause once that was assumed", func(r *rig) {
			silentStep(r)
			r.AssumePause()
			r.NoteNoStepMissed(10*ms, 2022*ms)
		}, []string{"cut", "cut"}},
		{"needs no proof inside one recorded span", func(r *rig) {
			r.schedule(10, 11)
			r.stage(2, event.Forward, 12, 2015)
			r.stage(2, event.Sample, 2015, 2020)
		}, []string{"11-2020 2:12-2015 2:2015-2020"}},
	})
	runScenarios(t, byWorkers, []scenario{{"is a stall if the source cannot pause", silentStep, []string{stalled, "cut"}}})
}

func TestProofOfAStallIsAwaitedForTenSeconds(t *testing.T) {
	r := newRig(pausable)
	silentStep(r)
	assert.Equal(t, 12_022*ms, r.Deadline(patience))
}

func TestProofDoesNotReachALaterSilence(t *testing.T) {
	r := newRig(pausable)
	silentStep(r)
	r.stage(2, event.Forward, 2023, 2025)
	r.stage(2, event.Sample, 4025, 4030)
	r.NoteNoStepMissed(10*ms, 2022*ms)
	assert.Equal(t, []string{"11-2020 2:12-15 2:2015-2020", "cut"}, r.settleAll())
}
