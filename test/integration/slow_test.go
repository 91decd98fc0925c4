package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// engine constructs a vLLM whose requests join and leave between steps. Times are milliseconds.
type engine struct {
	*testkit.VLLM
	now     float64
	running []testkit.Member
}

func newEngine(ids ...string) *engine {
	e := &engine{VLLM: testkit.NewVLLM()}
	for _, id := range ids {
		e.join(id, 8)
	}
	return e
}

func (e *engine) join(id string, prompt int) {
	e.Arrive(e.now, id)
	e.Queue(e.now+0.1, id, 1)
	e.Admit(e.now+0.5, len(e.running)+1, 0, id)
	e.running = append(e.running, member(id, 0, prompt, prompt, 0))
}

func (e *engine) leave(ids ...string) {
	for _, id := range ids {
		e.Complete(e.now, id)
	}
	e.running = slices.DeleteFunc(e.running, func(m testkit.Member) bool { return slices.Contains(ids, m.ID) })
}

// run adds steps whose execute_model takes each length.
func (e *engine) run(lengths ...float64) {
	for _, length := range lengths {
		e.Step(e.now+0.2, e.now+1.2+length, e.running...)
		e.now += 1.2 + length
		for i, m := range e.running {
			e.running[i] = member(m.ID, m.Turn+1, 1, m.Prompt, m.Computed+m.Scheduled)
		}
	}
}

func (e *engine) repeat(count int, length float64) { e.run(slices.Repeat([]float64{length}, count)...) }

func (e *engine) spans(t *testing.T) testkit.Spans {
	for len(e.running) > 0 {
		e.leave(e.running[0].ID)
	}
	return deriveRows(t, e.Processes()...)
}

func slowOnes(spans testkit.Spans) testkit.Spans {
	return slices.DeleteFunc(spans.Named("execute_model"), func(s *testkit.Span) bool { return s.Attrs[semconv.StepSlow] == nil })
}

func TestTheStepTimesOfABugReport(t *testing.T) {
	times := []float64{274, 258, 271, 117, 290, 118, 310, 118, 346, 119, 120, 447, 120, 118, 118, 432, 124, 118, 118, 506, 119, 119}
	for _, prompt := range []int{1, 8, 180, 4000} {
		e := newEngine()
		e.join("a", prompt)
		for i := range 50 {
			e.run(117 + float64(i%3))
		}
		e.run(times...)
		var flagged []float64
		for _, slow := range slowOnes(e.spans(t)) {
			flagged = append(flagged, float64((slow.End-slow.Start+5e5)/1e6))
			assert.InDelta(t, 0.118, slow.Attrs[semconv.StepExpected], 0.015)
			assert.NotContains(t, slow.Attrs, semconv.StepSuspectID)
		}
		assert.Equal(t, []float64{274, 258, 271, 290, 310, 346, 447, 432, 506}, flagged, "prompt %d", prompt)
	}
}

func TestGrowthAloneIsNotSlow(t *testing.T) {
	for name, cost := range map[string]struct{ fixed, request, token, context float64 }{
		"by batch": {0.1, 2, 0.1, 0}, "by context": {1, 0, 0.05, 0.004}, "by all": {5, 0.5, 0.1, 0.001},
	} {
		e, random := newEngine("first"), seeded(name, 0)
		for step := range 400 {
			// Requests come alone or in bursts, with prompts of up to 32,000 tokens, and many leave at once.
			if step%40 == 39 {
				for i := range 1 << random.IntN(6) {
					e.join(fmt.Sprint(step, "-", i), 1<<(3+random.IntN(13)))
				}
			}
			for step%130 == 129 && len(e.running) > 1 {
				e.leave(e.running[1].ID)
			}
			length := cost.fixed
			for _, m := range e.running {
				length += cost.request + cost.token*float64(m.Scheduled) + cost.context*float64(m.Computed+m.Scheduled)
			}
			e.run(length * (0.95 + 0.1*random.Float64()))
		}
		assert.Empty(t, slowOnes(e.spans(t)), name)
	}
}

func TestNothingIsClaimedTooEarly(t *testing.T) {
	e := newEngine("a")
	e.run(10, 10, 10, 500, 10)
	for _, execution := range e.spans(t).Named("execute_model") {
		assert.NotContains(t, execution.Attrs, semconv.StepSlow)
		assert.NotContains(t, execution.Attrs, semconv.StepExpected)
	}
}

func TestSlowStepsDoNotDragTheBaselineButALastingChangeDoes(t *testing.T) {
	e := newEngine("a")
	e.repeat(50, 10)
	for range 200 {
		e.run(10, 10, 90)
	}
	slow := slowOnes(e.spans(t))
	require.Len(t, slow.Names(), 200)
	assert.InDelta(t, 0.010, slow[199].Attrs[semconv.StepExpected], 1e-6)

	e = newEngine("a")
	e.repeat(50, 10)
	e.repeat(200, 30)
	e.run(100)
	slow = slowOnes(e.spans(t))
	assert.Less(t, len(slow), 100)
	assert.InDelta(t, 0.100, slow[len(slow)-1].Seconds(), 1e-6)
	assert.InEpsilon(t, 0.030, slow[len(slow)-1].Attrs[semconv.StepExpected], 0.1, "a bound, as the context has grown")
}

func TestTheStageThatGrewIsNamed(t *testing.T) {
	for _, grown := range []string{"schedule", "prepare", "forward", "sample", "rank"} {
		e := newEngine("a")
		second := testkit.Process{Host: "pod", PID: 13, Parent: e.Engine.PID}
		for step := range 41 {
			extra := map[string]float64{}
			if step == 40 {
				extra[grown] = 50
			}
			e.now += extra["schedule"]
			forward := e.now + 2 + extra["prepare"]
			sample := forward + 6 + extra["forward"] + extra["rank"]
			end := sample + 2 + extra["sample"]
			// The first rank waits for the straggler inside its forward pass.
			e.Worker.Add("forward", forward, sample, `{"type": 2}`)
			second.Add("forward", forward+extra["rank"], sample, `{"type": 2}`)
			e.Worker.Add("sample", sample, end, `{"type": 2}`)
			e.run(end + 0.1 - e.now - 1.2)
			e.Engine.Rows[len(e.Engine.Rows)-2].Start -= int64(extra["schedule"] * 1e6)
		}
		slow := only(t, slowOnes(deriveRows(t, append(e.Processes(), second)...)))
		assert.Equal(t, grown, slow.Attrs[semconv.StepSlowStage])
		assert.Equal(t, grown == "rank", slow.Attrs[semconv.StepSlowProcess] == int64(13))
	}
}

func TestASuspectNeedsEvidence(t *testing.T) {
	for name, test := range map[string]struct {
		joining []string
		during  []float64
		after   float64
		guilty  bool
	}{
		"slow while it is there":  {[]string{"x"}, []float64{90, 90, 90, 90}, 10, true},
		"slow after it has left":  {[]string{"x"}, []float64{90, 90, 90, 90}, 90, false},
		"over before it has left": {[]string{"x"}, []float64{90, 90, 90, 10, 10, 10, 10}, 10, false},
		"a single slow step":      {[]string{"x"}, []float64{10, 90, 10, 10}, 10, false},
		"slow only later":         {[]string{"x"}, []float64{10, 10, 10, 90, 90}, 10, false},
		"two newcomers":           {[]string{"x", "y"}, []float64{90, 90, 90, 90}, 10, false},
	} {
		e := newEngine("a", "b", "c", "d", "e", "f")
		e.repeat(40, 10)
		for _, id := range test.joining {
			e.join(id, 1)
		}
		e.run(test.during...)
		e.leave(test.joining...)
		e.repeat(5, test.after)
		spans := e.spans(t)

		named := slices.ContainsFunc(slowOnes(spans), func(s *testkit.Span) bool { return s.Attrs[semconv.StepSuspectID] != nil })
		assert.False(t, named, "%s: nothing spoke against it while the steps ran", name)
		assert.Equal(t, test.guilty, only(t, spans.Requests("x")).Number(semconv.SlowedSteps) == 4, name)
		assert.Equal(t, test.guilty, only(t, spans.Requests("a")).Attrs[semconv.BlamedID] == "x", name)
		cost := only(t, spans.Requests("x")).Number(semconv.CostToOthers)
		assert.Equal(t, test.guilty, cost > 0.1, name)
		if test.guilty {
			assert.InEpsilon(t, 4*0.080*6, cost, 0.1)
		}
	}
}

func TestBigLogprobsRequestsAreFound(t *testing.T) {
	spans, truth := derive(t, testkit.Prof(t, "serve-logprobs")), testkit.TrueSteps(t, "serve-logprobs")
	steps := spans.Named("step")
	require.Len(t, steps.Names(), len(truth))
	total, flagged, suspects := map[bool]float64{}, map[bool]float64{}, map[any]bool{}
	for i, step := range steps {
		if id, ok := step.Attrs[semconv.StepSuspectID]; ok {
			suspects[id] = true
		}
		if step.Attrs[semconv.StepPhase] != semconv.Decode {
			continue
		}
		holds := strings.Contains(fmt.Sprint(truth[i].Requests), "big-logprobs")
		total[holds]++
		if step.Attrs[semconv.StepSlow] == true {
			flagged[holds]++
			assert.Equal(t, true, step.Attrs[semconv.StepNotable])
			assert.Len(t, step.Links, len(truth[i].Requests))
		}
	}
	t.Logf("flagged %v of %v", flagged, total)
	assert.GreaterOrEqual(t, flagged[true]/total[true], 0.90)
	assert.LessOrEqual(t, flagged[false]/total[false], 0.03)
	assert.Equal(t, map[any]bool{"cmpl-big-logprobs-0-0": true, "cmpl-big-logprobs-1-0": true, "cmpl-big-logprobs-2-0": true}, suspects)
	for id := range suspects {
		assert.Greater(t, only(t, spans.Requests(id.(string))).Number(semconv.CostToOthers), 0.3)
	}
}

func TestAnotherRequestsPrefillStepDoesNotMoveTheBlame(t *testing.T) {
	m, at := testkit.NewMindIE(1), 0.0
	var running []testkit.Member
	join := func(id string) {
		m.Arrive(at, id)
		m.Step(0, at+2, at+12, member(id, 0, 8, 0, 0))
		running, at = append(running, member(id, 0, 1, 0, 0)), at+13
	}
	decode := func(count int, length float64) {
		for range count {
			for i := range running {
				running[i].Turn++
			}
			m.Step(0, at, at+length, running...)
			at += length + 1
		}
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		join(id)
	}
	decode(40, 20)
	join("guilty")
	decode(5, 100)
	join("innocent")
	decode(20, 100)
	m.Complete(at-0.5, "guilty", 26)
	running = slices.Delete(running, 4, 5)
	decode(3, 20)
	spans := deriveRows(t, m.Processes()...)
	require.Len(t, slowOnes(spans).Names(), 25)
	assert.EqualValues(t, 25, only(t, spans.Requests("guilty")).Attrs[semconv.SlowedSteps])
	assert.Equal(t, "guilty", only(t, spans.Requests("a")).Attrs[semconv.BlamedID])
}
