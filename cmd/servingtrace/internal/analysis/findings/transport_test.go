package findings

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// requestsWith returns ten requests that prefill for 50 ms and decode for 5 s, after these further milliseconds.
func requestsWith(ingress, transfer, delay value) *records.Recording {
	rec := &records.Recording{Engines: []string{"vllm"}}
	for range 10 {
		r := &records.Request{Route: &records.Route{}, Outcome: semconv.Completed, Budget: make([]value, len(semconv.BudgetParts))}
		for part, ms := range map[string]value{
			semconv.Ingress: ingress, semconv.KVTransfer: transfer, semconv.Prefill: 50, semconv.Decode: 5000,
		} {
			r.Budget[slices.Index(semconv.BudgetParts, part)] = ms
		}
		r.Phases = []records.Interval{{Name: semconv.Ingress, End: int64(ingress * 1e6)}}
		r.Set(measure.FirstTokenDelay, delay)
		r.Set(measure.TimeToFirstToken, ingress+transfer+50+delay)
		rec.Requests = append(rec.Requests, r)
	}
	return rec
}

func TestWithoutStepsAnIngressAsLongAsAPrefillIsNoFinding(t *testing.T) {
	findingsAt := func(ingress value) []Finding {
		rec := requestsWith(ingress, 0, 0)
		for _, r := range rec.Requests {
			r.Set(measure.TimeInPrefill, 50)
		}
		return Of(rec, false)
	}
	assert.Empty(t, findingsAt(55))
	assert.Len(t, findingsAt(500), 1)
}

func TestTimeOutsideTheEngine(t *testing.T) {
	assert.Empty(t, Of(requestsWith(3, 5, 1), false))
	for kind, rec := range map[string]*records.Recording{
		"front_end": requestsWith(60, 0, 140), "kv_transfer": requestsWith(3, 200, 1),
	} {
		if found := Of(rec, false); assert.Len(t, found, 1, kind) {
			assert.Equal(t, kind, found[0].Kind)
			assert.InDelta(t, 0.038, float64(found[0].Share), 0.002)
			assert.Contains(t, found[0].Try, "--")
		}
	}
}

func TestTheWaitForTheRunningStepIsNotTheFrontEnds(t *testing.T) {
	rec := requestsWith(200, 0, 1)
	assert.Len(t, Of(rec, false), 1)
	rec.Steps = []*records.Step{{Execute: records.Period{Start: 2e6, End: 199e6}}}
	rec.Schedulers = []*records.Scheduler{{Steps: rec.Steps}}
	assert.Empty(t, Of(rec, false))
}
