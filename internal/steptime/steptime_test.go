package steptime

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A device gives a step's true time in milliseconds.
type device func(Shape) float64

func attention(s Shape) float64 { return 1e-5*float64(s.DecodeContext) + 6e-7*float64(s.PrefillPairs) }

func linear(s Shape) float64 {
	return 7 + 0.015*float64(s.DecodeTokens) + 0.025*float64(s.PrefillTokens) + attention(s)
}

func stairs(s Shape) float64 {
	return max(18, 0.09*float64((s.Tokens()+127)/128*128)) + attention(s)
}

func experts(s Shape) float64 {
	return 8 + 20*(1-math.Exp(-float64(s.Tokens())/30)) + 0.02*float64(s.Tokens()) + attention(s)
}

func cpu(s Shape) float64 { return 30 + 4*float64(s.Tokens()) + 100*attention(s) }

func shapeOf(random *rand.Rand, decodes, prefill int64) Shape {
	s := Shape{DecodeTokens: decodes, DecodeContext: decodes * (500 + random.Int64N(500))}
	if prefill > 0 {
		before := random.Int64N(2000)
		s.PrefillRequests, s.PrefillTokens, s.PrefillContext = 1, prefill, before+prefill
		s.PrefillPairs = prefill * (before + prefill/2)
	}
	return s
}

// usualShape has a prefill in every third step.
func usualShape(random *rand.Rand) Shape {
	return shapeOf(random, 1+random.Int64N(60), max(random.Int64N(4500)-3000, 0))
}

// run makes steps with 3% of noise, of which every 50th stalls, the first among them.
func run(d device, count int, next func(*rand.Rand) Shape) (samples []Sample) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		shape := next(random)
		time := d(shape) * (1 + 0.03*random.NormFloat64())
		if i%50 == 0 {
			time *= 2 + 20*random.Float64()
		}
		samples = append(samples, Sample{shape, time})
	}
	return samples
}

func (m *Model) learnAll(samples []Sample) *Curve {
	for _, s := range samples {
		m.Learn(s.Shape, s.Time)
	}
	return m.Curve()
}

func TestLearnsEachKindOfDeviceDespiteStalls(t *testing.T) {
	for name, d := range map[string]device{"linear": linear, "stairs": stairs, "experts": experts, "cpu": cpu} {
		samples := run(d, 3000, usualShape)
		for way, curve := range map[string]*Curve{"at once": Fit(samples), "as they come": new(Model).learnAll(samples)} {
			t.Run(name+" "+way, func(t *testing.T) {
				random := rand.New(rand.NewPCG(3, 4))
				for _, tokens := range []int64{20, 100, 256, 257, 700, 1024} {
					shape := shapeOf(random, 20, tokens-20)
					assert.InEpsilon(t, d(shape), curve.Time(shape), 0.04, "%d tokens", tokens)
					assert.InDelta(t, d(shape.WithoutPrefill())/d(shape), curve.DecodeShare(shape).Value, 0.035)
				}
				assert.InDelta(t, 0.03, curve.Noise(), 0.012)
			})
		}
	}
}

func TestSplitsStepsWithoutAPureDecodeStep(t *testing.T) {
	for name, prefill := range map[string]func(*rand.Rand, int64) int64{
		"of many sizes":     func(random *rand.Rand, _ int64) int64 { return 50 + random.Int64N(2000) },
		"all of 2048":       func(_ *rand.Rand, decodes int64) int64 { return 2048 - decodes },
		"all of 512 tokens": func(_ *rand.Rand, decodes int64) int64 { return 512 - decodes },
	} {
		t.Run(name, func(t *testing.T) {
			samples := run(linear, 2000, func(random *rand.Rand) Shape {
				decodes := 40 + random.Int64N(40)
				return shapeOf(random, decodes, prefill(random, decodes))
			})
			shape := samples[1].Shape
			share := new(Model).learnAll(samples).DecodeShare(shape)
			truth := linear(shape.WithoutPrefill()) / linear(shape)
			assert.InDelta(t, truth, share.Value, 0.06)
			assert.InDelta(t, truth, share.Value, 2*share.Error)
		})
	}
}

func TestSaysWhereItExtrapolates(t *testing.T) {
	curve := Fit(run(linear, 1000, usualShape))
	random := rand.New(rand.NewPCG(3, 4))
	seen, beyond := curve.Estimate(shapeOf(random, 30, 0)), curve.Estimate(shapeOf(random, 500, 0))
	assert.False(t, seen.Extrapolated)
	assert.True(t, beyond.Extrapolated)
	assert.Greater(t, beyond.Error/beyond.Value, 3*seen.Error/seen.Value)
}

func TestFollowsALastingChange(t *testing.T) {
	var model Model
	model.learnAll(run(linear, 2000, usualShape))
	slower := func(s Shape) float64 { return 3 * linear(s) }
	shape := Shape{DecodeTokens: 30, DecodeContext: 20000}
	assert.InEpsilon(t, slower(shape), model.learnAll(run(slower, 300, usualShape)).Time(shape), 0.03)
}

func TestIgnoresStepsThatCannotBe(t *testing.T) {
	one := Shape{DecodeTokens: 1}
	bad := []Sample{{Shape{}, 1}, {one, 0}, {one, math.NaN()}, {one, math.Inf(1)}, {Shape{DecodeTokens: 2, PrefillTokens: -1}, 1}}
	assert.Nil(t, Fit(bad))
	var model Model
	model.learnAll(bad)
	assert.Nil(t, model.Snapshot())
	assert.InEpsilon(t, 5, Fit(append(bad, Sample{one, 5})).Time(one), 0.01)
}

func TestARestoredModelGoesOnAlike(t *testing.T) {
	samples := run(stairs, 600, usualShape)
	var straight, restarted Model
	for start := 0; start < len(samples); start += 20 {
		straight.learnAll(samples[start : start+20])
		restarted.learnAll(samples[start : start+20])
		var err error
		restarted, err = Restore(restarted.Snapshot())
		require.NoError(t, err)
	}
	saved := straight.Snapshot()
	assert.Equal(t, saved, restarted.Snapshot())
	assert.Less(t, len(saved), 12000)

	_, err := Restore(saved[:len(saved)-1])
	require.ErrorIs(t, err, ErrSnapshot)
}

func BenchmarkLearn(b *testing.B) {
	samples := run(stairs, 10000, usualShape)
	var model Model
	for i := 0; b.Loop(); i++ {
		s := samples[i%len(samples)]
		model.Learn(s.Shape, s.Time)
	}
}
