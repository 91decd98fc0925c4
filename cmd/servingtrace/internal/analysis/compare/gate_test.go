package compare

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const servedSteps = 800

// served is 40 waves of four requests, each of 20 steps that take the milliseconds that ms gives.
func served(ms func(step int) float64) *records.Recording {
	rec := &records.Recording{}
	at := int64(1e9)
	for wave := range servedSteps / 20 {
		r := records.Request{Route: &records.Route{}, Start: at, Outcome: semconv.Completed}
		r.Set(measure.OutputTokens, 20)
		for i := range 20 {
			step := decodeStep(4, at, ms(20*wave+i))
			if at = step.Execute.End; i == 0 {
				step.Phase = semconv.Prefill
				r.Set(measure.TimeToFirstToken, step.Duration())
			}
			rec.Steps = append(rec.Steps, step)
		}
		r.End = at
		r.Set(measure.EndToEnd, r.Duration())
		r.Set(measure.TimePerOutputToken, (r.Duration()-r.FirstToken())/19)
		rec.Requests = append(rec.Requests, &r, new(r), new(r), new(r))
	}
	return rec
}

func steady(int) float64 { return 10 }

// slowed multiplies count steps from one on.
func slowed(ms func(int) float64, from, count int, factor float64) func(int) float64 {
	return func(i int) float64 {
		if i >= from && i < from+count {
			return factor * ms(i)
		}
		return ms(i)
	}
}

func TestASlowdownOfAPartOfTheRunIsNotItsOwnNoise(t *testing.T) {
	for name, ms := range map[string]func(int) float64{
		"the last quarter": slowed(steady, 600, 200, 5),
		"the first":        slowed(steady, 0, 200, 5),
		"one in between":   slowed(steady, 333, 200, 5),
		"over half":        slowed(steady, 290, 510, 5),
		"a growing one":    func(i int) float64 { return 10 + max(float64(i-550), 0)/3 },
	} {
		c := compareRecordings(served(steady), served(ms))
		assert.Equal(t, Failed, c.Gate(0.1).Result, name)
		for _, row := range c.Rows {
			if row.Name == semconv.ExecuteModel || row.Name == "output throughput" {
				assert.Equal(t, Worse, row.Verdict, "%s: %s: %s", name, row.Group, row.Name)
			}
		}
	}
}

func TestAShortBurstIsNoiseWhereverItFalls(t *testing.T) {
	for from := 0; from < servedSteps; from += 7 {
		for _, count := range []int{8, 40, 80} {
			assert.Empty(t, compareRecordings(served(steady), served(slowed(steady, from, count, 10))).Gate(0.1).Failures, "%d steps from %d", count, from)
		}
	}
}

func TestTheGateOnAMachineWithNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// noisy drifts, and has up to two bursts of up to 5% of the steps, up to five times as slow.
	noisy := func() func(int) float64 {
		var drift float64
		ms := func(int) float64 {
			drift = 0.95*drift + 0.2*random.NormFloat64()
			return 10 + drift + random.ExpFloat64()
		}
		for range random.IntN(3) {
			ms = slowed(ms, random.IntN(servedSteps), random.IntN(servedSteps/20), 1+4*random.Float64())
		}
		return ms
	}
	const trials = 200
	alarms, found := 0, 0
	for range trials {
		baseline := served(noisy())
		if compareRecordings(baseline, served(noisy())).Gate(0.1).Result == Failed {
			alarms++
		}
		if compareRecordings(baseline, served(slowed(noisy(), random.IntN(600), 200, 5))).Gate(0.1).Result == Failed {
			found++
		}
	}
	t.Logf("of %d: %d false alarms, %d slow quarters found", trials, alarms, found)
	assert.LessOrEqual(t, alarms, trials*2/100)
	assert.GreaterOrEqual(t, found, trials*90/100)
}

func TestWhatTheCandidateLacksFailsTheGate(t *testing.T) {
	whole, noFrontEnd, noSteps := served(steady), served(steady), served(steady)
	for _, r := range noFrontEnd.Requests {
		r.Set(measure.TimeToFirstToken, records.Unknown)
	}
	noSteps.Steps = nil
	for missing, rec := range map[string]*records.Recording{"requests: time to first token p50": noFrontEnd, "steps: execute_model": noSteps} {
		gate := compareRecordings(whole, rec).Gate(0.1)
		assert.Equal(t, Failed, gate.Result)
		assert.Contains(t, gate.Missing, missing)
		assert.True(t, compareRecordings(rec, whole).Gate(0.1).Passed, "the candidate may have more")
	}
}

func TestRequestsThatFailFailTheGate(t *testing.T) {
	failures := func(first int, outcome string) []string {
		rec := served(steady)
		for _, r := range rec.Requests[:first] {
			r.Outcome = outcome
		}
		return compareRecordings(served(steady), rec).Gate(0.1).Failures
	}
	assert.Equal(t, []string{"requests: answered -100.0%"}, failures(160, semconv.Aborted))
	assert.Equal(t, []string{"requests: answered -25.0%"}, failures(40, semconv.Unfinished))
	assert.Empty(t, failures(4, semconv.Aborted))
	assert.Empty(t, failures(160, semconv.Stopped), "a stop string is an answer")
}

func TestRequestsThatTheRecordingCutOffAreNoFailures(t *testing.T) {
	candidate := served(steady)
	for _, r := range candidate.Requests[140:] {
		r.Outcome = semconv.Unfinished
	}
	c := compareRecordings(served(steady), candidate)
	assert.True(t, c.Gate(0.1).Passed)
	assert.Len(t, c.Warnings, 1, "fewer have completed")
}

func TestTheGateNamesStepsThatItCouldNotPair(t *testing.T) {
	candidate := served(steady)
	assert.Empty(t, compareRecordings(served(steady), candidate).Gate(0.1).Unpaired)
	for _, step := range records.StepsIn(candidate.Steps, semconv.Decode) {
		step.Set(measure.BatchRequests, 5)
	}
	assert.Equal(t, []string{"decode steps: no shape is in both runs"}, compareRecordings(served(steady), candidate).Gate(0.1).Unpaired)
}

func TestAnswersThatWereCutShortSayNothingOfTheLoad(t *testing.T) {
	candidate := served(steady)
	for _, r := range candidate.Requests[100:] {
		r.Outcome = semconv.Unfinished
		r.Set(measure.OutputTokens, 0)
	}
	warnings := compareRecordings(served(steady), candidate).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "completed requests")
}
