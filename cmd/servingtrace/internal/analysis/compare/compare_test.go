package compare

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func compareRecordings(baseline, candidate *records.Recording) Comparison {
	runOf := func(rec *records.Recording) *Run {
		var run Run
		for _, r := range rec.Requests {
			run.Consumer().Request(r)
		}
		for _, s := range rec.Steps {
			run.Consumer().Step(s)
		}
		return &run
	}
	return Runs(runOf(baseline), runOf(candidate))
}

func decodeStep(batch int, start int64, ms float64) *records.Step {
	step := &records.Step{Phase: semconv.Decode, Execute: records.Period{Start: start, End: start + int64(ms*1e6)}}
	step.Set(measure.BatchRequests, value(batch))
	step.Set(measure.BatchTokens, value(batch))
	return step
}

// decodeRun has count steps, each of the batch size and milliseconds that step gives.
func decodeRun(count int, step func(i int) (batch int, ms float64)) *records.Recording {
	rec := &records.Recording{}
	for i := range count {
		batch, ms := step(i)
		start := int64(i+1) * 1e9
		rec.Steps = append(rec.Steps, decodeStep(batch, start, ms))
	}
	return rec
}

func TestLargerBatchesAreNoRegression(t *testing.T) {
	mostly := func(usual, rare int) *records.Recording {
		return decodeRun(200, func(i int) (int, float64) {
			if i%10 == 0 {
				return rare, float64(10 + rare)
			}
			return usual, float64(10 + usual)
		})
	}
	c := compareRecordings(mostly(1, 32), mostly(32, 1))
	assert.Equal(t, []Match{{Phase: semconv.Decode, Pairs: 40, Baseline: 200, Candidate: 200}}, c.Matches)
	require.Len(t, c.Rows, 1)
	assert.Zero(t, c.Rows[0].Change)
}

func TestStepsOfUncertainLengthAreNotCompared(t *testing.T) {
	steady := func() *records.Recording { return decodeRun(100, func(int) (int, float64) { return 4, 10 }) }
	candidate := steady()
	for _, step := range candidate.Steps[:20] {
		step.Execute.End += 200e6
		step.Uncertain = true
	}
	c := compareRecordings(steady(), candidate)
	assert.Equal(t, 80, c.Matches[0].Pairs)
	assert.Zero(t, c.Rows[0].Change)
}

// The steps drift, as on a shared machine: a test that took them for independent would cry wolf.
func TestNoiseIsRarelyCalledAChangeAndARealOneIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	drifting := func(scale float64) *records.Recording {
		var drift float64
		return decodeRun(1000, func(int) (int, float64) {
			drift = 0.95*drift + 0.4*random.NormFloat64()
			return 4, scale * (10 + drift + random.ExpFloat64())
		})
	}
	const trials = 200
	alarms, found := 0, 0
	for range trials {
		if compareRecordings(drifting(1), drifting(1)).Rows[0].Verdict != WithinNoise {
			alarms++
		}
		if compareRecordings(drifting(1), drifting(1.2)).Rows[0].Verdict == Worse {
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
	assert.Equal(t, Failed, gate(80, 0.01).Result)
	assert.Equal(t, CannotTell, gate(80, 0.3).Result)
	assert.Len(t, gate(80, 0.3).Doubtful, 1)
}

func TestAQueueThatBuildsUpInBothRunsIsNotNoise(t *testing.T) {
	burst := func(ms value) *records.Recording {
		rec := &records.Recording{}
		for i := range 24 {
			r := &records.Request{Route: &records.Route{}, Start: 1, End: 1e9}
			r.Set(measure.TimeToFirstToken, ms*value(i+1))
			rec.Requests = append(rec.Requests, r)
		}
		return rec
	}
	assert.Contains(t, compareRecordings(burst(10), burst(12)).Gate(0.1).Failures, "requests: time to first token p50 +20.0%")
}

// rowsFor compares recordings in which one measurement goes from 100 to 200, and returns its rows.
func rowsFor(row *measure.Measurement) []Row {
	with := func(v value) *records.Recording {
		rec := decodeRun(40, func(int) (int, float64) { return 4, 10 })
		for _, step := range rec.Steps {
			request := &records.Request{Route: &records.Route{}, Start: step.Execute.Start, End: step.Execute.End}
			rec.Requests = append(rec.Requests, request)
			if row.Of == measure.OfStep {
				step.Set(row.ID, v)
			} else {
				request.Set(row.ID, v)
			}
		}
		return rec
	}
	return slices.DeleteFunc(compareRecordings(with(100), with(200)).Rows, func(r Row) bool {
		return r.Name != records.Label(row.ID) && r.Name != records.Label(row.ID)+" p50"
	})
}

func TestNoCountOfAStepIsCompared(t *testing.T) {
	for _, row := range measure.All(measure.OfStep) {
		if row.Unit != measure.Seconds {
			assert.Contains(t, notCompared, row.ID, "%s describes the load", row.Name)
		}
	}
}

func TestEveryMeasurementIsComparedUnlessListed(t *testing.T) {
	listed := notCompared
	t.Cleanup(func() { notCompared = listed })
	// Steps that differ in these are never paired.
	pairedBy := []measure.ID{measure.BatchRequests, measure.BatchTokens, measure.BatchPrefillTokens, measure.BatchContext}
	for _, row := range slices.Concat(measure.All(measure.OfStep), measure.All(measure.OfRequest)) {
		notCompared = listed
		if slices.Contains(listed, row.ID) {
			assert.Empty(t, rowsFor(row), row.Name)
		}
		if slices.Contains(pairedBy, row.ID) {
			continue
		}
		notCompared = nil
		got := rowsFor(row)
		require.Len(t, got, 1, row.Name)
		assert.Equal(t, value(1), got[0].Change, row.Name)
		assert.NotEmpty(t, got[0].Unit, row.Name)
		if row.Unit == measure.Seconds {
			assert.Equal(t, Worse, got[0].Verdict, row.Name)
		} else {
			assert.Equal(t, Higher, got[0].Verdict, row.Name)
		}
	}
}
