package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// runTogether joins a decode half of 200 ms, which has its KV cache after 70, with a prefill half on another clock.
func runTogether(t *testing.T, prefillTakes float64) *records.Request {
	t.Helper()
	half := func(role string, budget map[string]float64) attrs {
		described := attrs{semconv.Role: role, semconv.OutputTokens: 9, semconv.EndToEnd: 0.2, semconv.TimeInQueue: budget[semconv.Queue] / 1000}
		for part, ms := range budget {
			described[semconv.BudgetPrefix+part] = ms / 1000
		}
		return described
	}
	spans := recordstest.New().On("p", "sglang").Request("a", 5000, 5000+10+prefillTakes+30, half(semconv.Prefill,
		map[string]float64{semconv.Ingress: 2, semconv.Queue: 8, semconv.Prefill: prefillTakes, semconv.Egress: 30}))
	spans.On("d", "sglang").Request("a", 0, 200, half(semconv.Decode,
		map[string]float64{semconv.Ingress: 3, semconv.Queue: 1 + 5, semconv.KVTransfer: 66, semconv.Decode: 125}))
	spans.Add(semconv.KVTransfer, 4, 70, nil)
	requests := spans.Recording().Requests
	require.Len(t, requests, 1)
	return requests[0]
}

func TestHalvesThatRunTogetherCountNoMomentTwice(t *testing.T) {
	r := runTogether(t, 40)
	assert.InDelta(t, 8+5, float64(r.Get(measure.TimeInQueue)), 1e-6)
	for part, want := range map[string]float64{
		semconv.Ingress: 2, semconv.Queue: 8 + 5, semconv.Prefill: 40, semconv.KVTransfer: 20, semconv.Decode: 125, semconv.Egress: 0,
	} {
		assert.InDelta(t, want, float64(r.TimeIn(part)), 1e-6, part)
	}
	assert.InDelta(t, 75, float64(r.FirstToken()), 1e-6)
	assert.InDelta(t, 200, float64(r.Get(measure.EndToEnd)), 1e-6)
	assert.InDelta(t, 200, float64(r.Duration()), 1e-6)
}

func TestAPrefillThatOutlastsTheTransferLeavesTheDecodeHalfsBudget(t *testing.T) {
	r := runTogether(t, 90)
	assert.InDelta(t, 66, float64(r.TimeIn(semconv.KVTransfer)), 1e-6)
	assert.Zero(t, r.TimeIn(semconv.Prefill).Or(0))
}
