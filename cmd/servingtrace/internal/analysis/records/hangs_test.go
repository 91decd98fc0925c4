package records_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// hungHosts adds twenty requests that are queued a second apart and get no step, and counts them by the host that hung.
func hungHosts(spans *recordstest.Spans, role string) map[string]int {
	for i := range 20 {
		at := float64(60_000 + 1000*i)
		spans.Request(fmt.Sprint("late", i), at, at+2, attrs{semconv.Outcome: semconv.Unfinished, semconv.OutputTokens: 0, semconv.Role: role})
	}
	found := map[string]int{}
	for _, r := range spans.Recording().Requests {
		if r.Hang != nil {
			found[r.Hang.Host]++
		}
	}
	return found
}

func TestQueueingIsNoSignThatAnEngineWorks(t *testing.T) {
	assert.Equal(t, map[string]int{"a": 20}, hungHosts(recordstest.New().On("a", "mindie").Step(0, 10, nil), ""))
}

func TestADecodeSideThatWaitsForPrefillHasNotHung(t *testing.T) {
	assert.Empty(t, hungHosts(recordstest.New().On("d", "sglang").Step(0, 10, nil), semconv.Decode))
}
