package baseline_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

const ms = 1e6

// decoding is the shape of a step that gives each of its requests one token.
func decoding(requests int64) baseline.Sizes { return baseline.NewSizes(requests, requests, 0, 0) }

// learn gives a baseline a run of durations, so many times over.
func learn(b *baseline.Baseline, sizes baseline.Sizes, times int, durations ...float64) {
	for _, duration := range slices.Repeat(durations, times) {
		b.Learn(sizes, true, duration, baseline.Stages{})
	}
}

func claims(b *baseline.Baseline, sizes baseline.Sizes) bool {
	_, ok := b.Expect(sizes)
	return ok
}

func TestNothingIsClaimedBeforeSixteenSteps(t *testing.T) {
	var b baseline.Baseline
	learn(&b, decoding(4), 15, 10*ms)
	assert.False(t, claims(&b, decoding(4)))
	learn(&b, decoding(4), 1, 10*ms)
	assert.True(t, claims(&b, decoding(4)))
}

func TestWhatAStepShouldTakeAfterStepsOfFourRequests(t *testing.T) {
	for name, c := range map[string]struct {
		seen             []float64
		requests         int64
		usual, slowAbove float64
		close            bool
	}{
		"a like step is slow at twice the median":  {[]float64{10 * ms}, 4, 10 * ms, 20 * ms, true},
		"a larger one is bounded by its growth":    {[]float64{10 * ms}, 16, 40 * ms, 60 * ms, false},
		"a smaller one is bounded by the known":    {[]float64{10 * ms}, 1, 10 * ms, 20 * ms, false},
		"an unsteady engine is given more room":    {[]float64{6 * ms, 10 * ms}, 4, 10 * ms, 42 * ms, true},
		"less than a millisecond over is not slow": {[]float64{0.25 * ms}, 4, 0.25 * ms, 1.25 * ms, true},
	} {
		var b baseline.Baseline
		learn(&b, decoding(4), 16, c.seen...)
		got, _ := b.Expect(decoding(c.requests))
		assert.Equal(t, baseline.Expectation{Duration: c.usual, SlowAbove: c.slowAbove, Close: c.close}, got, name)
	}
}

func TestSlowStepsMoveNothingUntilTheyLast(t *testing.T) {
	var b baseline.Baseline
	learn(&b, decoding(4), 16, 10*ms)
	before, _ := b.Expect(decoding(4))
	for range 63 {
		b.RecordSlow(decoding(4))
	}
	after, _ := b.Expect(decoding(4))
	assert.Equal(t, before, after)
	b.RecordSlow(decoding(4))
	assert.False(t, claims(&b, decoding(1)), "the whole baseline begins anew")
}

func TestOneShapeThatStaysSlowIsLearnedAgain(t *testing.T) {
	var b baseline.Baseline
	for range 64 {
		learn(&b, decoding(1), 1, 10*ms)
		b.RecordSlow(decoding(4))
	}
	assert.True(t, claims(&b, decoding(1)))
	assert.False(t, claims(&b, decoding(4)))
	learn(&b, decoding(4), 8, 90*ms)
	got, _ := b.Expect(decoding(4))
	assert.InDelta(t, 90*ms, got.Duration, 0)
}

func TestOneOffShapesNeitherGrowItNorFlushIt(t *testing.T) {
	var b baseline.Baseline
	learn(&b, decoding(4), 16, 10*ms)
	for i := range 400 {
		learn(&b, baseline.NewSizes(1<<(i%20), 1<<(i/20), 4096, 0), 1, 50*ms)
	}
	got, _ := b.Expect(decoding(4))
	assert.True(t, got.Close)
	assert.Len(t, b.Snapshot().Cells, 64)
}

func TestOnlyNearDecodeStepsSpeakForAShape(t *testing.T) {
	var b baseline.Baseline
	_, found := b.LikeDecoding(decoding(4), 2)
	assert.False(t, found)
	learn(&b, decoding(4), 3, 10*ms)
	median, found := b.LikeDecoding(decoding(5), 2)
	assert.True(t, found)
	assert.InDelta(t, 10*ms, median, 1)
	_, found = b.LikeDecoding(decoding(24), 2)
	assert.False(t, found)
}

func TestEveryStoredFieldComesBack(t *testing.T) {
	var saved stored.Baseline
	testkit.FillEveryField(&saved)
	restored := baseline.Restore(saved)
	assert.Equal(t, saved, restored.Snapshot())
}
