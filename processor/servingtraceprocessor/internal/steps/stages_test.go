package steps_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/steptime"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func TestStagesFindTheirSteps(t *testing.T) {
	runScenarios(t, byCall, []scenario{
		{"each worker's forward passes go to the steps in order", func(r *rig) {
			r.schedule(10, 11)
			r.schedule(12, 13)
			r.stage(2, event.Forward, 14, 16)
			r.stage(2, event.Forward, 17, 19)
			r.execute(11, 20)
			r.execute(13, 30)
		}, []string{"11-20 2:14-16", "20-30 2:17-19"}},
		{"the other stages go with the pass that they lead up to or follow", func(r *rig) {
			r.schedule(10, 11)
			r.stage(2, event.Before, 12, 13)
			r.stage(2, event.Forward, 14, 16)
			r.stage(2, event.Sample, 16, 18)
			r.execute(11, 20)
		}, []string{"11-20 2:12-13 2:14-16 2:16-18"}},
		{"a slow rank's sampling stays with its step", func(r *rig) {
			r.schedule(10, 11)
			r.stage(3, event.Forward, 14, 19)
			r.execute(11, 20)
			r.schedule(21, 22)
			r.stage(3, event.Sample, 23, 24)
			r.execute(22, 30)
		}, []string{"11-20 3:14-19 3:23-24", "22-30"}},
		{"a lost forward pass does not shift the later ones", func(r *rig) {
			r.schedule(10, 11)
			r.execute(11, 20)
			r.schedule(21, 22)
			r.stage(2, event.Forward, 23, 28)
			r.execute(22, 30)
		}, []string{"11-20", "22-30 2:23-28"}},
		{"a user's span goes by its time", func(r *rig) {
			r.schedule(10, 11)
			r.execute(11, 20)
			r.schedule(21, 22)
			r.stage(2, event.Anywhere, 23, 28)
			r.execute(22, 30)
		}, []string{"11-20", "22-30 2:23-28"}},
	})
}

func TestAWarmUpPassIsCountedAsUnmatched(t *testing.T) {
	r := newRig(byCall)
	r.schedule(10, 11)
	r.stage(2, event.Forward, 5, 12)
	r.execute(11, 20)
	assert.Equal(t, []string{"11-20"}, r.settleAll())
	assert.EqualValues(t, 1, r.unmatched)
}

func TestStagesWithoutAStepDoNotPileUp(t *testing.T) {
	for _, host := range []string{"here", "there"} {
		r := newRig(byCall)
		for i := range int64(10_000) {
			r.AddStage(stageEvent(host, 2, event.Forward, 1+i, 2+i))
		}
		assert.EqualValues(t, 6000, r.unmatched, host)
	}
}

func TestAWorkerOnAnotherHostIsPairedByOrderAndMembers(t *testing.T) {
	// twoSteps records a step of "a" and one of "b".
	twoSteps := func(r *rig) {
		r.schedule(10, 11)
		r.execute(11, 20)
		r.schedule(21, 22).Members = []uint64{2}
		r.execute(22, 30)
	}
	forward := func(r *rig, id string, start, end int64) {
		e := stageEvent("there", 2, event.Forward, start, end)
		e.Members = listOf(id)
		r.AddStage(e)
	}
	runScenarios(t, byCall, []scenario{
		{"although its clock is ahead", func(r *rig) {
			twoSteps(r)
			forward(r, "a", 112, 116)
			r.AddStage(stageEvent("there", 2, event.Sample, 116, 118))
			forward(r, "b", 123, 128)
		}, []string{"11-20 2:112-116 2:116-118", "22-30 2:123-128"}},
		{"although a pass was lost", func(r *rig) {
			twoSteps(r)
			forward(r, "b", 123, 128)
		}, []string{"11-20", "22-30 2:123-128"}},
		{"but not if its clock is far off", func(r *rig) {
			twoSteps(r)
			forward(r, "a", 412, 416)
		}, []string{"11-20", "22-30"}},
	})
}

func TestAStepKeepsTheLoadFromWhenItWasScheduled(t *testing.T) {
	waiting := func(count float64) measure.Values { return measure.Values{{ID: measure.Waiting, Number: count}} }
	r := newRig(byCall)
	r.SetLoad(waiting(1))
	first := r.schedule(10, 11)
	assert.True(t, r.HasBacklog())
	r.ShortenQueue(measure.Waiting)
	assert.False(t, r.HasBacklog())
	assert.Equal(t, waiting(0), r.schedule(12, 13).Load)
	assert.Equal(t, waiting(1), first.Load)
	r.NoteGap()
	assert.Empty(t, r.schedule(14, 15).Load)
}

func TestEveryStoredFieldComesBack(t *testing.T) {
	var saved stored.Scheduler
	testkit.FillEveryField(&saved)
	var model steptime.Model
	model.Learn(steptime.Shape{DecodeTokens: 1}, 1)
	saved.StepTime = model.Snapshot()
	saved.LastUsed = 0 // The instance keeps it.
	saved.Process.Traits.StepEnd, saved.Process.Traits.MemberCounts = event.EndsOnWorkers, event.Positions
	saved.Held = stored.NewEvents([]event.Event{*stageEvent("here", 2, event.Forward, 1, 2)})
	saved.BeforeCall = saved.Held
	restored, err := steps.Restore(&saved, &steps.Environment{})
	require.NoError(t, err)
	assert.Equal(t, saved, restored.Snapshot())
}
