package tune

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/recordingtest"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func modelOf(t *testing.T, recording string) *predict.Model {
	t.Helper()
	model, err := predict.Learn(recordingtest.Read(t, testkit.Prof(t, recording)), nil)
	require.NoError(t, err)
	return model
}

func searchOf(t *testing.T, model *predict.Model, goal Goal) *Search {
	t.Helper()
	goal.Share = 0.9
	search, err := NewSearch(model, goal)
	require.NoError(t, err)
	return search
}

func TestACapacityIsTheEdgeOfWhatMeetsTheGoal(t *testing.T) {
	s := searchOf(t, modelOf(t, "mindie-basic"), Goal{SLO: slo.Objectives{slo.FirstToken: 300, slo.EachToken: 40}})
	for _, guess := range []float64{0.01, 1, 100} {
		load, _ := s.bench.capacity(predict.Change{}, guess)
		assert.True(t, s.bench.meets(predict.Change{}, load), "from %v", guess)
		assert.False(t, s.bench.meets(predict.Change{}, 1.1*load), "from %v", guess)
	}
}

func TestAQueueThatGrowsForEverMeetsNoGoal(t *testing.T) {
	s := searchOf(t, modelOf(t, "mindie-basic"), Goal{SLO: slo.Objectives{slo.EndToEnd: 1e9}})
	r, err := s.bench.try(predict.Change{}, 100)
	require.NoError(t, err)
	assert.InDelta(t, 1, r.met, 0)
	assert.False(t, r.keepsUp)
}

func TestAFixedSettingAndTheCacheAreNotSearched(t *testing.T) {
	fixed := predict.Settings{engine.BatchLimit: 12, engine.TokenBudget: 4096}
	s := searchOf(t, modelOf(t, "mindie-basic"), Goal{SLO: slo.Objectives{slo.FirstToken: 1000}, Fixed: fixed, Load: 1})
	result, err := s.Run(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, result.Candidates)
	for _, c := range result.Candidates {
		assert.Subset(t, c.Changes, fixed)
		assert.NotContains(t, c.Changes, engine.Blocks)
	}

	ended, end := context.WithCancel(t.Context())
	end()
	_, err = s.Run(ended)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestInstancesGoToTheSideThatHoldsTheServerBack(t *testing.T) {
	model := modelOf(t, "mindie-pd")
	model.Pools[0].Replicas, model.Pools[1].Replicas = 2, 2
	for _, c := range []struct {
		limits slo.Objectives
		batch  int
		want   Ratio
	}{
		{slo.Objectives{slo.FirstToken: 150}, 200, Ratio{3, 1}},
		{slo.Objectives{slo.EndToEnd: 3000}, 4, Ratio{1, 3}},
	} {
		fixed := predict.Settings{engine.BatchLimit: c.batch}
		s := searchOf(t, model, Goal{SLO: c.limits, Fixed: fixed})
		even := s.candidate(fixed, Ratio{}, 1)
		best := s.improveRatio(even)
		assert.Equal(t, c.want, best.Ratio, c.limits)
		assert.Greater(t, best.Load, 1.1*even.Load, c.limits)
		assert.Contains(t, best.Name(), " on "+c.want.String())

		// Twice the load needs more instances only on that side.
		needed := s.bench.replicasFor(even, 2*float64(even.Load))
		assert.Equal(t, c.want.Prefill > c.want.Decode, needed.Prefill > needed.Decode, "%v: %v", c.limits, needed)
		assert.Less(t, needed.Prefill+needed.Decode, 8, c.limits)

		s.goal.KeepsRatio = true
		assert.Zero(t, s.improveRatio(even).Ratio)
	}
}

func TestACapacityThatRestsOnLargerStepsIsOnlyABestCase(t *testing.T) {
	model := modelOf(t, "recorder-incident")
	for limit, bestCase := range map[int]bool{8: false, 64: true} {
		goal := Goal{SLO: slo.Objectives{slo.EndToEnd: 60_000}, Load: 1}
		s := searchOf(t, model, goal)
		c := s.candidate(predict.Settings{engine.BatchLimit: limit}, Ratio{}, 1)
		require.NoError(t, s.examine(&c))
		assert.GreaterOrEqual(t, float64(c.Judged.Met), 0.9, limit)
		require.Equal(t, bestCase, c.Supported != nil, limit)
		if bestCase {
			assert.Less(t, c.Supported.Load, c.Load/2)
		}
		for _, result := range []Result{{Best: c}, {Current: c}} {
			assert.Equal(t, bestCase, strings.Contains(result.Text(goal), "Next: measure with --launch"), limit)
		}
	}
}

func TestAGainIsGivenFromWhatTheRecordingSupports(t *testing.T) {
	for supported, want := range map[records.Value]string{15: "a gain of +50% to +200%", 10: "a gain of up to +200%, and perhaps none"} {
		result := Result{
			Current: Candidate{Capacity: Capacity{Load: 1, RequestRate: 10}},
			Best:    Candidate{Capacity: Capacity{Load: 3, RequestRate: 30}, Supported: &Capacity{RequestRate: supported}},
			Gain:    2,
		}
		assert.Contains(t, result.gainText(), want)
	}
}

func TestOnlyWholeRequestsWithinEveryLimitCountAsMet(t *testing.T) {
	requests := []simulate.Request{{Output: 11}, {Output: 11}, {Output: 11}, {Output: 1}, {Output: 11, Cut: true}}
	outcomes := []simulate.Outcome{
		{FirstToken: 0.1, Decode: 0.1}, {FirstToken: 0.3, Decode: 0.1}, {FirstToken: 0.1, Decode: 0.3}, {FirstToken: 0.1}, {FirstToken: 9},
	}
	limits := slo.Objectives{slo.FirstToken: 200, slo.EachToken: 20}
	assert.InDelta(t, 0.5, float64(MetShare(limits, requests, outcomes)), 0)
}
