package integration_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func part(request *testkit.Span, name string) float64 {
	return request.Number(semconv.BudgetPrefix + name)
}

func TestLongPromptsAreBlamedForTheStallsTheyCause(t *testing.T) {
	truth := testkit.TrueSteps(t, "serve-stall")
	prefillsLongPrompt := func(step testkit.TrueStep) bool {
		for _, r := range step.Requests {
			if strings.Contains(r.ID, "long-prompt") && r.Output == 0 {
				return true
			}
		}
		return false
	}
	var decodes []float64
	for _, step := range truth[2:] {
		if !prefillsLongPrompt(step) {
			decodes = append(decodes, step.Seconds())
		}
	}
	want := map[string]float64{}
	for _, step := range truth {
		for _, r := range step.Requests {
			if r.Output > 0 && prefillsLongPrompt(step) {
				want[r.ID] += step.Seconds() - testkit.Median(decodes)
			}
		}
	}

	spans := derive(t, testkit.Prof(t, "serve-stall"))
	require.Len(t, want, 6)
	for id, seconds := range want {
		request := only(t, spans.Requests(id))
		t.Logf("%.4f s of interference for a true %.4f s", part(request, semconv.Interference), seconds)
		assert.InEpsilon(t, seconds, part(request, semconv.Interference), 0.25)
		assert.Contains(t, request.Attrs[semconv.BlamedID], "long-prompt")

		stalls := request.Child("decode").Children.Named("stall")
		require.Len(t, stalls, 2)
		for i, stall := range stalls {
			culprit := only(t, spans.Requests(fmt.Sprintf("cmpl-long-prompt-%d-0", i)))
			assert.Equal(t, culprit.Attrs[semconv.RequestID], stall.Attrs[semconv.BlamedID])
			assert.Equal(t, []string{culprit.Child("prefill").Children[0].Links[0], culprit.ID}, stall.Links)
			assert.EqualValues(t, culprit.Attrs[semconv.Steps], stall.Attrs[semconv.StallSteps])
			assert.InEpsilon(t, 6*stall.Number(semconv.StallDelay), culprit.Attrs[semconv.CostToOthers], 1e-6)
		}
	}
}

func TestTheBudgetOfAStalledRequest(t *testing.T) {
	e := newEngine("a")
	e.repeat(30, 10)
	e.join("long", 4000)
	e.run(1310)
	e.leave("long")
	e.run(10, 60, 10)
	spans := e.spans(t)

	request := only(t, spans.Requests("a"))
	for name, want := range map[string]float64{"prefill": 0.010, "decode": 0.330, "interference": 1.3, "slow_steps": 0.050, "between_steps": 0.0406} {
		assert.InDelta(t, want, part(request, name), 1e-6, name)
	}
	assert.Equal(t, "interference", request.Attrs[semconv.Bottleneck])
	assert.Equal(t, "long", request.Attrs[semconv.BlamedID])

	decode := request.Child("decode")
	require.Len(t, decode.Children, 2)
	assert.Equal(t, []any{"prefill", "slow_step"}, []any{decode.Children[0].Attrs[semconv.StallCause], decode.Children[1].Attrs[semconv.StallCause]})
	assert.InEpsilon(t, 0.0112, decode.Attrs[semconv.MedianTokenGap], 0.02)
	assert.InDelta(t, 1.3112, decode.Attrs[semconv.LongestTokenGap], 1e-6)

	long := only(t, spans.Requests("long"))
	assert.InDelta(t, 1.310, part(long, "prefill"), 1e-6)
	assert.InDelta(t, 1.3, long.Attrs[semconv.CostToOthers], 1e-6)
	assert.NotContains(t, long.Attrs, semconv.BlamedID)
}

func TestPreemptionAndRecomputationAreParts(t *testing.T) {
	for _, name := range []string{"serve-preempt", "mindie-preempt", "mindie-splitfuse-preempt", "mindie-swap"} {
		preempted := 0
		for _, request := range derive(t, testkit.Prof(t, name)).Named("request") {
			seconds := 0.0
			for _, span := range request.Descendants().Named("preempted") {
				seconds += span.Seconds()
			}
			if request.Attrs[semconv.Outcome] == semconv.Completed {
				preempted += int(math.Ceil(seconds))
				assert.InDelta(t, seconds, part(request, semconv.Preempted), 1e-6, name)
				assert.Equal(t, seconds > 0 && name != "mindie-swap", part(request, semconv.Recompute) > 0, "%s: %v", name, request)
			}
		}
		assert.Positive(t, preempted, name)
	}
}

func TestSittingOutAnotherRequestsPrefillIsInterference(t *testing.T) {
	m := testkit.NewMindIE(1)
	m.Arrive(0, "a")
	m.Step(0, 2, 10, member("a", 0, 8, 0, 0))
	m.Arrive(11, "long")
	m.Step(0, 13, 514, member("long", 0, 4000, 0, 0))
	m.Step(0, 515, 525, member("a", 1, 1, 0, 0), member("long", 1, 1, 0, 0))
	m.Complete(526, "a", 2)
	m.Complete(526, "long", 2)
	spans := deriveRows(t, m.Processes()...)

	request := only(t, spans.Requests("a"))
	assert.InDelta(t, 0.5, part(request, semconv.Interference), 1e-6)
	assert.Equal(t, "long", request.Attrs[semconv.BlamedID])
	assert.Equal(t, spans.Named("step")[1].ID, request.Child("decode").Child("stall").Links[0])
	assert.InDelta(t, 0.5, only(t, spans.Requests("long")).Attrs[semconv.CostToOthers], 1e-6)
}

func TestAVeryLongRequestKeepsItsLongestStallsAndExactTotals(t *testing.T) {
	e := newEngine("a")
	total := 0.0
	for i := range 200 {
		e.repeat(49, 10)
		e.run(100 + float64(i))
		total += 0.090 + float64(i)/1000
	}
	request := only(t, e.spans(t).Requests("a"))
	stalls := request.Child("decode").Children
	assert.EqualValues(t, 10_000, request.Attrs[semconv.OutputTokens])
	require.Len(t, stalls, 3)
	assert.EqualValues(t, 197, request.Attrs[semconv.OmittedSpans])
	assert.Greater(t, stalls[0].Seconds(), 0.295)
	assert.InEpsilon(t, total, part(request, semconv.SlowSteps), 0.01)
}

func TestInterferenceIsFoundAtALoadNeverSeenWithoutPrefill(t *testing.T) {
	e := newEngine("a", "b")
	e.repeat(30, 20)
	for i := range 30 {
		e.join(fmt.Sprint("c", i), 1)
	}
	e.run(24)
	for i := range 16 {
		e.join(fmt.Sprint("long", i), 2000)
		e.run(250)
	}
	request := only(t, e.spans(t).Requests("a"))
	assert.InEpsilon(t, 16*0.226, part(request, semconv.Interference), 0.05)
	assert.NotContains(t, request.Attrs, semconv.BlamedID, "none of 16 like prompts stands out")
}

func TestStepsThatCannotBeSplitAreNotPassedOffAsDecoding(t *testing.T) {
	e := newEngine("a")
	e.run(10)
	e.join("long", 2000)
	e.run(250)
	request := only(t, e.spans(t).Requests("a"))
	assert.InDelta(t, 0.250, part(request, semconv.SharedSteps), 1e-6)
	assert.Zero(t, part(request, semconv.Decode)+part(request, semconv.Interference))
}

func TestABurstOfPrefillsIsChargedByTokens(t *testing.T) {
	m := testkit.NewMindIE(1)
	m.Arrive(0, "a")
	m.Step(0, 2, 10, member("a", 0, 8, 0, 0))
	at := 11.0
	for i := range 100 {
		large, small := fmt.Sprint("large", i), fmt.Sprint("small", i)
		m.Arrive(at, large)
		m.Arrive(at, small)
		m.Step(0, at+2, at+103, member(large, 0, 3000, 0, 0), member(small, 0, 1000, 0, 0))
		m.Complete(at+103.5, large, 1)
		m.Complete(at+103.5, small, 1)
		at += 104
	}
	m.Step(0, at, at+10, member("a", 1, 1, 0, 0))
	m.Complete(at+11, "a", 2)
	spans := deriveRows(t, m.Processes()...)
	assert.InDelta(t, 10, part(only(t, spans.Requests("a")), semconv.Interference), 1e-6)
	assert.InDelta(t, 0.075, only(t, spans.Requests("large0")).Attrs[semconv.CostToOthers], 1e-6)
	assert.InDelta(t, 0.025, only(t, spans.Requests("small0")).Attrs[semconv.CostToOthers], 1e-6)
}
