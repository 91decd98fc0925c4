package incidents

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func at(seconds float64) int64 { return int64((1000 + seconds) * 1e9) }

// calm is a host that takes a request each second, with log-normal waits, and steps of about 100 ms.
func calm(name string, seconds int, seed uint64) *records.Recording {
	random := rand.New(rand.NewPCG(seed, 1))
	scheduler := &records.Scheduler{SchedulerID: records.SchedulerID{Process: records.Process{Host: name}}}
	rec := &records.Recording{Start: at(0), End: at(float64(seconds)), Schedulers: []*records.Scheduler{scheduler}}
	for second := range seconds {
		r := &records.Request{
			ID: fmt.Sprint("r", second), Route: &records.Route{Host: name, Tenant: []string{"acme", "globex"}[second%2]},
			Start: at(float64(second)), End: at(float64(second + 2)), Budget: make([]value, len(semconv.BudgetParts)),
		}
		r.Set(measure.TimeToFirstToken, 0)
		delay(r, semconv.Prefill, 20)
		delay(r, semconv.Queue, value(30*math.Exp(0.6*random.NormFloat64())))
		rec.Requests = append(rec.Requests, r)

		start := at(float64(second))
		step := &records.Step{Origin: &records.Origin{Scheduler: scheduler.SchedulerID}, Phase: semconv.Decode}
		step.Execute = records.Period{Start: start, End: start + int64(100e6*math.Exp(0.05*random.NormFloat64()))}
		step.Set(measure.BatchRequests, 20)
		step.Set(measure.BatchPrefillRequests, 0)
		scheduler.Steps = append(scheduler.Steps, step)
	}
	return rec
}

// delay adds to a part of the budget that comes before the first token.
func delay(r *records.Request, part string, ms value) {
	r.Budget[slices.Index(semconv.BudgetParts, part)] += ms
	r.Set(measure.TimeToFirstToken, r.FirstToken()+ms)
}

func queue(requests []*records.Request, wait records.QueueWait) {
	for _, r := range requests {
		delay(r, semconv.Queue, 2000)
		r.Queue = wait
	}
}

func slowDown(steps []*records.Step, factor int64) {
	for _, step := range steps {
		step.Execute.End += (factor - 1) * (step.Execute.End - step.Execute.Start)
	}
}

func pause(requests []*records.Request, part, blamed string, from, to float64) {
	for _, r := range requests {
		r.Delays = []records.Interval{{Name: part, Start: at(from), End: at(to)}}
		r.Budget[slices.Index(semconv.BudgetParts, part)] = value(1000 * (to - from))
		r.BlamedID = blamed
	}
}

func onlyIncident(t *testing.T, rec *records.Recording, cause string, from, to float64) Incident {
	t.Helper()
	found := Of(rec)
	require.Len(t, found, 1)
	assert.Equal(t, cause, found[0].Cause)
	assert.InDelta(t, at(from), found[0].Start.UnixNano(), 1e9)
	assert.InDelta(t, at(to), found[0].End.UnixNano(), 1e9)
	return found[0]
}

var fullBatch = records.QueueWait{Cause: semconv.BatchLimit, Limit: 8, HeldBy: "globex", HeldShare: 0.9}

func TestACalmRunHasNoIncident(t *testing.T) {
	for seed := range uint64(10) {
		for _, seconds := range []int{0, 5, 60, 3600} {
			assert.Empty(t, Of(calm("a", seconds, seed)), "%d s, seed %d", seconds, seed)
		}
	}
}

func TestAShortQueueInACalmHourIsFoundWithWhoHeldTheBatch(t *testing.T) {
	rec := calm("a", 3600, 1)
	queue(rec.Requests[2000:2014], fullBatch)
	got := onlyIncident(t, rec, semconv.BatchLimit, 2000, 2015)
	assert.Equal(t, "globex", got.Behind)
	assert.Equal(t, 14, got.Requests)
	assert.InDelta(t, 28_000, float64(got.Lost), 500)
	assert.False(t, got.Ongoing)
}

func TestATenantThatHeldLessThanHalfIsNotNamed(t *testing.T) {
	rec := calm("a", 300, 1)
	queue(rec.Requests[200:210], records.QueueWait{Cause: semconv.KVCache, HeldBy: "globex", HeldShare: 0.4})
	assert.Empty(t, onlyIncident(t, rec, semconv.KVCache, 200, 211).Behind)
}

func TestRepeatedIncidentsStayApartAndTheCostliestLeads(t *testing.T) {
	rec := calm("a", 300, 1)
	for i := range 6 {
		queue(rec.Requests[60+40*i:65+41*i], fullBatch)
	}
	found := Of(rec)
	require.Len(t, found, 6)
	assert.Equal(t, at(260), found[0].Start.UnixNano())
}

func TestALongPromptIsAnIncidentOnlyToOthers(t *testing.T) {
	rec := calm("a", 300, 1)
	delay(rec.Requests[101], semconv.Prefill, 3000)
	assert.Empty(t, Of(rec))

	pause(rec.Requests[99:101], semconv.Interference, "r101", 101, 104)
	got := onlyIncident(t, rec, semconv.Interference, 101, 104)
	assert.Equal(t, "r101", got.BehindID)
	assert.Equal(t, "globex", got.Behind)
}

func TestPreemptionsAreAShortageOfKVCache(t *testing.T) {
	rec := calm("a", 300, 1)
	pause(rec.Requests[99:101], semconv.Preempted, "", 101, 105)
	onlyIncident(t, rec, semconv.KVCache, 101, 105)
}

func TestASlowEngineIsTheCauseOfItsQueueAndNobodyIsNamed(t *testing.T) {
	rec := calm("a", 300, 1)
	slowDown(rec.Schedulers[0].Steps[100:110], 4)
	queue(rec.Requests[102:110], fullBatch)
	got := onlyIncident(t, rec, semconv.SlowSteps, 100, 111)
	assert.Empty(t, got.Behind+got.BehindID)
}

func TestASlowdownThatLastsForMostOfTheRunIsOneIncident(t *testing.T) {
	rec := calm("a", 300, 1)
	slowDown(rec.Schedulers[0].Steps[60:], 2)
	assert.True(t, onlyIncident(t, rec, semconv.SlowSteps, 60, 299).Ongoing)
}

func TestLargerBatchesAreNotCalledASlowEngine(t *testing.T) {
	rec := calm("a", 300, 1)
	slowDown(rec.Schedulers[0].Steps[100:110], 3)
	for _, step := range rec.Schedulers[0].Steps[100:110] {
		step.Set(measure.BatchRequests, 200)
	}
	onlyIncident(t, rec, largerBatches, 100, 109)
}

func TestABenchmarksFirstWaveIsNoIncident(t *testing.T) {
	rec := calm("a", 300, 1)
	for _, r := range rec.Requests[:20] {
		r.Start = at(0)
	}
	queue(rec.Requests[:20], fullBatch)
	assert.Empty(t, Of(rec))
}

func TestEachHostHasItsOwnRangeAndACommonCauseIsOneIncident(t *testing.T) {
	fleet := &records.Recording{Start: at(0), End: at(300)}
	for i, name := range []string{"a", "b", "always-slow"} {
		rec := calm(name, 300, uint64(i))
		steps := rec.Schedulers[0].Steps
		if name != "always-slow" {
			steps = steps[100:110]
		}
		slowDown(steps, 4)
		fleet.Requests = append(fleet.Requests, rec.Requests...)
		fleet.Schedulers = append(fleet.Schedulers, rec.Schedulers...)
	}
	assert.Equal(t, []string{"a", "b"}, onlyIncident(t, fleet, semconv.SlowSteps, 100, 109).Hosts)
}

func TestWithoutStepsTheRequestsShowThePace(t *testing.T) {
	rec := calm("a", 300, 1)
	rec.Schedulers = nil
	for i, r := range rec.Requests {
		r.Set(measure.OutputTokens, 50)
		r.Set(measure.TimePerOutputToken, 10)
		if i >= 100 && i < 110 {
			r.Set(measure.TimePerOutputToken, 40)
		}
	}
	onlyIncident(t, rec, semconv.Decode, 100, 111)
}

func TestDowntimeDoesNotLowerTheUsualRateOfArrivals(t *testing.T) {
	rec := calm("a", 600, 1)
	rec.Requests = slices.Delete(rec.Requests, 100, 500)
	queue(rec.Requests[140:170], fullBatch)
	evidence := func() string { return fmt.Sprint(onlyIncident(t, rec, semconv.BatchLimit, 540, 571).Evidence) }
	assert.Contains(t, evidence(), "arrived each second", "the server was idle")
	rec.Window.Runs = []records.Run{{Host: "a", From: at(0), To: at(101)}, {Host: "a", From: at(500), To: at(600)}}
	assert.NotContains(t, evidence(), "arrived each second")
}
