package compare

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// decodeRun has count steps, each of the batch size and milliseconds that step gives.
func decodeRun(count int, step func(i int) (batch int, ms float64)) *records.Run {
	run := &records.Run{}
	for i := range count {
		batch, ms := step(i)
		start := int64(i+1) * 1e9
		run.Steps = append(run.Steps, &records.Step{
			Phase: semconv.Decode, Requests: value(batch), Tokens: value(batch), Execute: records.Interval{Start: start, End: start + int64(ms*1e6)},
		})
	}
	return run
}

func TestLargerBatchesAreNoRegression(t *testing.T) {
	mostly := func(usual, rare int) *records.Run {
		return decodeRun(200, func(i int) (int, float64) {
			if i%10 == 0 {
				return rare, float64(10 + rare)
			}
			return usual, float64(10 + usual)
		})
	}
	c := Runs(mostly(1, 32), mostly(32, 1))
	assert.Equal(t, []Match{{Phase: semconv.Decode, Pairs: 40, Baseline: 200, Candidate: 200}}, c.Matches)
	require.Len(t, c.Rows, 1)
	assert.Zero(t, c.Rows[0].Change)
}

// The steps drift, as on a shared machine: a test that took them for independent would cry wolf.
func TestNoiseIsRarelyCalledAChangeAndARealOneIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	drifting := func(scale float64) *records.Run {
		var drift float64
		return decodeRun(1000, func(int) (int, float64) {
			drift = 0.95*drift + 0.4*random.NormFloat64()
			return 4, scale * (10 + drift + random.ExpFloat64())
		})
	}
	const trials = 200
	alarms, found := 0, 0
	for range trials {
		if Runs(drifting(1), drifting(1)).Rows[0].Verdict != WithinNoise {
			alarms++
		}
		if Runs(drifting(1), drifting(1.2)).Rows[0].Verdict == Worse {
			found++
		}
	}
	t.Logf("of %d: %d false alarms, %d changes of 20%% found", trials, alarms, found)
	assert.LessOrEqual(t, alarms, trials*3/100)
	assert.GreaterOrEqual(t, found, trials*95/100)
}

func TestTheGateKnowsWhichWayIsWorse(t *testing.T) {
	gate := func(candidate, margin value) Gate {
		var c Comparison
		c.add(Row{Baseline: 100, Candidate: candidate, Gated: true, higherIsBetter: true}, margin)
		return c.Gate(0.1)
	}
	assert.True(t, gate(150, 0.01).Passed)
	assert.True(t, gate(95, 0.01).Passed)
	assert.False(t, gate(80, 0.01).Passed)
	assert.True(t, gate(80, 0.3).Passed)
	assert.Len(t, gate(80, 0.3).Doubtful, 1)
}

func TestAQueueThatBuildsUpInBothRunsIsNotNoise(t *testing.T) {
	burst := func(ms value) *records.Run {
		run := &records.Run{}
		for i := range 24 {
			run.Requests = append(run.Requests, &records.Request{Start: 1, End: 1e9, FirstToken: ms * value(i+1)})
		}
		return run
	}
	assert.Contains(t, Runs(burst(10), burst(12)).Gate(0.1).Failures, "requests: time to first token p50 +20.0%")
}
