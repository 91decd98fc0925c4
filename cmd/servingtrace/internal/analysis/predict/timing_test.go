package predict

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

// noisySteps returns 3,200 overlapping steps of 15 ms and more, with 3% of noise. Every tenth prefills.
func noisySteps() (steps []timedStep) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range 3200 {
		shape := steptime.Shape{DecodeTokens: 1 + random.Int64N(8)}
		if i%10 == 0 {
			shape.PrefillRequests, shape.PrefillTokens = 1, 20+random.Int64N(200)
		}
		took := (0.015 + 50e-6*float64(shape.Tokens())) * (1 + 0.03*random.NormFloat64())
		steps = append(steps, timedStep{
			Sample: steptime.Sample{Shape: shape, Time: took}, start: float64(i), gap: records.Unknown, overlapped: true,
		})
	}
	return steps
}

func TestStepsOnAnIdleDeviceShowTheHostTime(t *testing.T) {
	for _, host := range []float64{0.0005, 0.005} {
		steps := noisySteps()
		for i := 0; i < len(steps); i += 100 {
			steps[i].overlapped, steps[i].Time = false, steps[i].Time+host
		}
		got, err := learnHostTime(nil, steps, "", true)
		require.NoError(t, err)
		assert.Equal(t, Inferred, got.source)
		assert.InDelta(t, host, got.fixed, 0.0004)
	}
	got, err := learnHostTime(nil, noisySteps(), "", true)
	require.NoError(t, err)
	assert.Contains(t, got.caveat(), "It is assumed to be 2 ms (from 0 ms to 4.15 ms in the range), and 0.030 ms for each request")
}

func TestARecordedHostTimeGrowsWithTheBatch(t *testing.T) {
	var steps []*records.Step
	for i := range 640 {
		step, members := &records.Step{}, records.Value(1+i%64)
		step.Set(measure.BatchRequests, members)
		step.Set(measure.HostTime, 1+members/32)
		steps = append(steps, step)
	}
	steps[0].Set(measure.HostTime, 500)
	got, err := learnHostTime(steps, nil, "", false)
	require.NoError(t, err)
	assert.InDelta(t, 0.005, got.of(128), 0.0001)
	assert.Empty(t, got.caveat())
}

func TestALaunchIsTheHostTimeUnlessItWaitsForTheDeviceOrLiesInAnotherProcess(t *testing.T) {
	for launch, want := range map[records.Value]float64{0.7: 0.0007, 15: usualHostTime, 0: usualHostTime} {
		step := &records.Step{}
		step.Set(measure.BatchRequests, 4)
		step.Set(measure.LaunchTime, launch)
		got, err := learnHostTime([]*records.Step{step}, noisySteps(), "", false)
		require.NoError(t, err)
		assert.InDelta(t, want, got.fixed, 1e-9, launch)
	}
}

func TestASlowSpellKeepsItsTimeAndMereNoiseMakesNone(t *testing.T) {
	spellsOf := func(steps []timedStep) []simulate.Spell {
		learned := timing{curve: fitCurve(steps), between: simulate.Timing{Stalls: make([][]simulate.Stall, 1)}}
		learned.learnNoise(steps)
		return learned.between.Spells[0]
	}
	steps := noisySteps()
	for _, spell := range spellsOf(steps) {
		assert.InDelta(t, 1, spell.Factor, 0.005)
	}
	for i := range 320 {
		steps[320+i].Time *= 1.2
	}
	spells := spellsOf(steps)
	assert.InDelta(t, 1.2, spells[15].Factor/spells[50].Factor, 0.03)
}

func TestAReplayThatMissesTheFirstTokensIsRefused(t *testing.T) {
	for _, c := range []struct {
		replayed, low, high records.Value
		sound               bool
	}{{1.1, 1.1, 1.1, true}, {0.8, 0.7, 0.9, false}, {0.8, 0.6, 1.2, true}, {1.4, 0.9, 2, false}} {
		m := Model{Load: simulate.Load{Requests: make([]simulate.Request, 1)}}
		m.Recorded.TTFT.Mean, m.Replayed.TTFT.Mean = 1, c.replayed
		m.Replayed.Low.TTFT.Mean, m.Replayed.High.TTFT.Mean = c.low, c.high
		assert.Equal(t, c.sound, m.checkReproduces() == nil, "%v", c)
	}
}
