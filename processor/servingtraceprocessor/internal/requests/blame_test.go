package requests_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// withRunningRequest has "a" decoding at 40, and "b" and "c" waiting.
func withRunningRequest() *rig {
	r := newRig(event.Positions)
	r.enter("a", 10)
	r.enter("b", 12)
	r.enter("c", 14)
	r.step(20, 30, prefill("a"))
	r.step(30, 40, decode("a", 1))
	return r
}

func TestPrefillsInAStepShareTheBlameByTheirTokens(t *testing.T) {
	r := withRunningRequest()
	r.verdict = steps.Verdict{PrefillCost: 40 * ms}
	r.step(40, 90, decode("a", 2), tokens("b", 0, 0, 25), tokens("c", 0, 0, 75))
	a, b, c := r.result(t, "a"), r.result(t, "b"), r.result(t, "c")
	assert.EqualValues(t, 40, budgetOf(t, a)["interference"])
	assert.EqualValues(t, 30, budgetOf(t, b)["interference"])
	assert.Equal(t, []string{"c", "c", "b"}, []string{a.Blamed(), b.Blamed(), c.Blamed()})
	assert.Equal(t, []int64{0, 20 * ms, 60 * ms}, []int64{a.CostToOthers, b.CostToOthers, c.CostToOthers})
}

func TestARequestThatSitsOutAPrefillStallsBecauseOfIt(t *testing.T) {
	r := withRunningRequest()
	r.step(40, 91, prefill("b"))
	r.step(91, 100, decode("a", 2))
	a := r.result(t, "a")
	assert.EqualValues(t, 50, budgetOf(t, a)["interference"])
	assert.Equal(t, 50*ms, r.result(t, "b").CostToOthers)

	at := slices.IndexFunc(a.Subspans, func(s requests.Subspan) bool { return s.Kind == requests.Stall })
	require.GreaterOrEqual(t, at, 0)
	stall := a.Subspans[at]
	assert.Equal(t, []int64{40 * ms, 100 * ms, 50 * ms}, []int64{stall.Start, stall.End, stall.Delay})
	assert.Equal(t, []string{"prefill", "b"}, []string{stall.Cause, stall.Culprit.ID})
}

func TestAPrefillOfUnknownCostBlamesNobody(t *testing.T) {
	r := withRunningRequest()
	r.verdict = steps.Verdict{PrefillCostUnknown: true}
	r.step(40, 91, decode("a", 2), prefill("b"))
	a := r.result(t, "a")
	assert.EqualValues(t, 50, budgetOf(t, a)["shared_steps"])
	assert.Empty(t, a.Blamed())
}

var slow = steps.Verdict{Judged: true, Slow: true, Excess: 40 * ms}

func TestWhoIsSuspectedOfASlowStep(t *testing.T) {
	for name, c := range map[string]struct {
		joining   []event.Member
		confirmed bool
		want      string
	}{
		"its one newcomer, which asks for more":     {[]event.Member{prefill("greedy")}, true, "greedy"},
		"nobody if the newcomer is like the others": {[]event.Member{prefill("b")}, true, ""},
		"nobody if the next step is normal":         {[]event.Member{prefill("greedy")}, false, ""},
		"nobody if two joined":                      {[]event.Member{prefill("greedy"), prefill("c")}, true, ""},
		"nobody if its members are the same":        {nil, true, ""},
	} {
		r := withRunningRequest()
		logprobs := event.Attribute{Key: semconv.RequestLogprobs, Value: int64(20)}
		r.Queue(r.detailed("greedy", 39, event.Details{Attributes: []event.Attribute{logprobs}}))
		r.verdict, r.confirmed = slow, c.confirmed
		step := r.step(40, 90, append(c.joining, decode("a", 2))...)
		assert.Equal(t, c.want, step.Verdict.Suspect.ID, name)
		a := r.result(t, "a")
		assert.Equal(t, c.want, a.Blamed(), name)
		assert.EqualValues(t, 40, budgetOf(t, a)["slow_steps"], name)
	}
}

func TestARequestIsChargedOnlyIfTheSlownessLeavesWithIt(t *testing.T) {
	for afterwards, want := range map[steps.Verdict]struct {
		cost   int64
		blamed string
	}{{Judged: true}: {120 * ms, "b"}, slow: {}} {
		r := withRunningRequest()
		r.verdict, r.confirmed = slow, true
		r.step(40, 90, decode("a", 2), prefill("b"))
		r.step(90, 140, decode("a", 3), decode("b", 1))
		r.step(140, 190, decode("a", 4), decode("b", 2))
		r.finish("b", 191)
		r.verdict = afterwards
		r.step(192, 240, decode("a", 5))
		assert.Equal(t, want.cost, r.result(t, "b").CostToOthers)
		assert.Equal(t, want.blamed, r.result(t, "a").Blamed())
	}
}
