package integration_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestATenantThatFillsTheBatchIsNamedByThoseWhoQueue(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "recorder-incident"))
	requests, victims := spans.Named("request"), 0
	for _, request := range requests {
		queue := request.Child("queue")
		if queue.Seconds() < 3 || request.Attrs[semconv.RequestModel] == "globex" {
			continue
		}
		victims++
		assert.Equal(t, semconv.BatchLimit, queue.Attrs[semconv.QueueCause])
		assert.EqualValues(t, 8, queue.Attrs[semconv.QueueLimit])
		assert.Equal(t, "globex", queue.Attrs[semconv.QueueHeldBy])
		assert.Greater(t, queue.Number(semconv.QueueHeldShare), 0.7)
		assert.NotContains(t, request.Attrs, semconv.BlamedID, "eight like requests held it")
	}
	assert.Equal(t, 20, victims)

	slices.SortFunc(requests, func(a, b *testkit.Span) int {
		return cmp.Compare(b.Number(semconv.CostToOthers), a.Number(semconv.CostToOthers))
	})
	for _, request := range requests[:16] {
		assert.Equal(t, "globex", request.Attrs[semconv.RequestModel])
	}
}

// Each recording was made with one limit set low, and none of them records its settings.
func TestLongWaitsNameTheLimitThatWasSetLow(t *testing.T) {
	for recording, want := range map[string]string{
		"serve-basic": semconv.BatchLimit, "serve-async": semconv.BatchLimit, "serve-dp": semconv.BatchLimit,
		"serve-preempt": semconv.KVCache, "mindie-preempt": semconv.KVCache, "mindie-swap": semconv.KVCache,
		"serve-chunked": semconv.TokenBudget, "mindie-splitfuse": semconv.TokenBudget,
	} {
		var all, named float64
		for _, queue := range derive(t, testkit.Prof(t, recording)).Named("queue") {
			all += queue.Seconds()
			if queue.Attrs[semconv.QueueCause] == want {
				named += queue.Seconds()
			}
		}
		assert.Greater(t, named, 0.9*all, recording)
	}
}
