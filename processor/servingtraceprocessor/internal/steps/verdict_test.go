package steps_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// warmRig has seen steps with 1 ms of scheduling and 10 ms of execution: 1 to prepare, 7 forward and 2 to sample.
func warmRig() *rig {
	r := newRig(byCall)
	for i := range int64(16) {
		at := 10 + 20*i
		r.schedule(at-1, at)
		r.stage(2, event.Forward, at+1, at+8)
		r.stage(2, event.Sample, at+8, at+10)
		r.execute(at, at+10)
		r.settleAll()
	}
	return r
}

func TestVerdictsOnAStepThatShouldTakeTenMilliseconds(t *testing.T) {
	slow := func(stage string) steps.Verdict {
		return steps.Verdict{
			Judged: true, Expected: 10 * ms, Slow: true, Excess: 40 * ms, SlowStage: stage, SamplingGrew: stage == "sample",
		}
	}
	for name, c := range map[string]struct {
		events func(*rig)
		want   steps.Verdict
	}{
		"twice as long is not slow": {func(r *rig) {
			r.schedule(499, 500)
			r.execute(500, 520)
		}, steps.Verdict{Judged: true, Expected: 10 * ms}},
		"the stage that grew is named": {func(r *rig) {
			r.schedule(499, 500)
			r.stage(2, event.Forward, 501, 508)
			r.stage(2, event.Sample, 508, 550)
			r.execute(500, 550)
		}, slow("sample")},
		"no stage is named without the workers": {func(r *rig) {
			r.schedule(499, 500)
			r.execute(500, 550)
		}, slow("")},
		"a rank that starts late is named": {func(r *rig) {
			r.schedule(499, 500)
			r.stage(2, event.Forward, 501, 548)
			r.stage(3, event.Forward, 541, 548)
			r.execute(500, 550)
		}, steps.Verdict{Judged: true, Expected: 10 * ms, Slow: true, Excess: 40 * ms, SlowStage: "rank", SlowWorker: 3}},
		"slow scheduling counts": {func(r *rig) {
			r.schedule(469, 500)
			r.execute(500, 510)
		}, steps.Verdict{Judged: true, Expected: 10 * ms, Slow: true, ScheduleExcess: 30 * ms, SlowStage: "schedule"}},
		"a prefill costs what the step took beyond its decoding": {func(r *rig) {
			r.schedule(499, 500).Shape = steps.Shape{Requests: 2, PrefillRequests: 1, Tokens: 101, PrefillTokens: 100}
			r.execute(500, 550)
		}, steps.Verdict{Judged: true, PrefillCost: 40 * ms}},
		"a prefill of unknown length is not judged": {func(r *rig) {
			shape := steps.Shape{Requests: 2, PrefillRequests: 1, Tokens: event.Unknown, PrefillTokens: event.Unknown}
			r.schedule(499, 500).Shape = shape
			r.execute(500, 550)
		}, steps.Verdict{PrefillCostUnknown: true}},
		"nor is a slow step that a request of unknown length joins": {func(r *rig) {
			r.schedule(499, 500).Shape.HasUnknownJoiner = true
			r.execute(500, 550)
		}, steps.Verdict{}},
	} {
		r := warmRig()
		c.events(r)
		assert.Equal(t, c.want, r.Settle().Verdict, name)
	}
}

func TestLastingSlownessBecomesNormalUnlessASuspectExplainsIt(t *testing.T) {
	for suspect, wantSlow := range map[uint64]int{0: 64, 1: 100} {
		r, slow := warmRig(), 0
		for i := range int64(100) {
			at := 500 + 60*i
			r.schedule(at-1, at)
			r.execute(at, at+50)
			step := r.Settle()
			if step.Verdict.Slow {
				slow++
				step.Verdict.Candidate = suspect
			}
			r.Finish(step)
		}
		assert.Equal(t, wantSlow, slow)
	}
}

// A step takes 8 ms, 1 ms for each decoder and 1 ms for every 16 tokens of prefill.
func TestPrefillIsSplitOffWithoutAnyPureDecodeStep(t *testing.T) {
	r, at := newRig(byCall), int64(10)
	for i := range int64(200) {
		decoders, prefillMs := 4+i%7, 16*(1+i%5)
		r.schedule(at-1, at).Shape = steps.Shape{
			Requests: decoders + 1, PrefillRequests: 1, Tokens: decoders + 16*prefillMs, PrefillTokens: 16 * prefillMs,
		}
		end := at + 8 + decoders + prefillMs
		r.execute(at, end)
		step := r.Settle()
		if i >= 100 {
			assert.InDelta(t, prefillMs*ms, step.Verdict.PrefillCost, float64((end-at)*ms/10))
		}
		r.Finish(step)
		at = end + 2
	}
}
