package steps_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
)

func TestAStepThatEndsWithTheCall(t *testing.T) {
	runScenarios(t, byCall, []scenario{
		{"lasts as long as the call", func(r *rig) {
			r.schedule(10, 11)
			r.execute(12, 20)
		}, []string{"12-20"}},
		{"has no result without it", func(r *rig) {
			r.schedule(10, 11)
		}, []string{"cut"}},
		{"needs no scheduling pass", func(r *rig) {
			r.execute(12, 20)
		}, []string{"12-20"}},
		{"starts with the end of the pass if the call has lost its start", func(r *rig) {
			r.schedule(10, 11)
			r.execute(0, 20)
		}, []string{"11-20"}},
		{"starts when the step before it ends", func(r *rig) {
			r.schedule(10, 11)
			r.schedule(12, 13)
			r.execute(11, 20)
			r.execute(13, 30)
		}, []string{"11-20", "20-30"}},
		{"is found by the end of its pass", func(r *rig) {
			r.schedule(10, 11)
			r.schedule(12, 13)
			r.Return(r.event(event.Executed, 13, 30))
		}, []string{"cut", "13-30"}},
		{"waits for an earlier step of which only the end was recorded", func(r *rig) {
			r.schedule(12, 13)
			r.Return(r.event(event.Executed, 11, 20))
			r.Return(r.event(event.Executed, 13, 30))
		}, []string{"20-30"}},
		{"has no known start if events were lost while it ran", func(r *rig) {
			r.schedule(10, 11)
			r.NoteGap()
			r.Return(r.event(event.Executed, 11, 20))
		}, []string{"cut"}},
	})
}

func TestAStepThatEndsWithTheCallOrTheSampling(t *testing.T) {
	runScenarios(t, bySampling, []scenario{
		{"ends with the call without the workers' files", func(r *rig) {
			r.schedule(10, 11)
			r.execute(12, 20)
		}, []string{"12-20"}},
		{"ends with a call that holds the sampling", func(r *rig) {
			r.schedule(10, 11)
			r.stage(2, event.Sample, 16, 18)
			r.execute(12, 20)
		}, []string{"12-20 2:16-18"}},
		{"ends with sampling that follows the call", func(r *rig) {
			r.schedule(10, 11)
			r.execute(12, 14)
			r.stage(2, event.Sample, 15, 25)
		}, []string{"12-25 2:15-25"}},
		{"has no result if such sampling is missing", func(r *rig) {
			r.schedule(10, 11)
			r.execute(12, 14)
			r.stage(2, event.Sample, 15, 25)
			r.schedule(30, 31)
			r.execute(32, 34)
		}, []string{"12-25 2:15-25", "cut"}},
	})
}

func TestAStepThatEndsOnTheWorkers(t *testing.T) {
	runScenarios(t, byWorkers, []scenario{
		{"ends with their last stage", func(r *rig) {
			r.schedule(10, 11)
			r.handOver(12, 13)
			r.stage(2, event.Sample, 16, 18)
			r.stage(2, event.After, 18, 19)
			r.reply(20)
		}, []string{"12-19 2:16-18 2:18-19"}},
		{"goes by the lowest pid", func(r *rig) {
			r.schedule(10, 11)
			r.stage(3, event.Sample, 16, 18)
			r.stage(2, event.Sample, 16, 19)
		}, []string{"11-19 3:16-18 2:16-19"}},
		{"goes by the worker that reports", func(r *rig) {
			r.schedule(10, 11)
			r.stage(3, event.Sample, 16, 18)
			r.stage(3, event.Report, 18, 18)
			r.stage(2, event.Sample, 16, 19)
		}, []string{"11-18 3:16-18 2:16-19"}},
		{"ends with the reply without their files", func(r *rig) {
			r.schedule(10, 11)
			r.handOver(12, 13)
			r.reply(20)
		}, []string{"12-20"}},
		{"does not end with a reply that comes before the result", func(r *rig) {
			r.schedule(10, 11)
			r.reply(20)
			r.NoteLateOutput()
		}, []string{"cut"}},
	})
}

func TestWhenTheOldestStepIsDue(t *testing.T) {
	r := newRig(byCall)
	assert.EqualValues(t, event.EndOfTime, r.Deadline(patience))
	r.schedule(10, 11)
	assert.Equal(t, 60_011*ms, r.Deadline(patience), "without a result, when patience runs out")
	r.execute(12, 20)
	assert.Equal(t, 520*ms, r.Deadline(patience), "with one, after a wait for slower ranks")
	r.schedule(21, 22)
	r.execute(22, 30)
	assert.Equal(t, 30*ms, r.Deadline(patience), "at once when a later step has its result")
}

func TestStepsWithoutResultsDoNotPileUp(t *testing.T) {
	r := newRig(byCall)
	for i := range int64(257) {
		r.schedule(10+i, 11+i)
	}
	assert.Equal(t, 11*ms, r.Deadline(patience))
}
