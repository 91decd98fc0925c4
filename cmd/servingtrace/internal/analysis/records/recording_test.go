package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestRatesCountOnlyTheWorkThatWasDone(t *testing.T) {
	spans := recordstest.New()
	for _, r := range []struct {
		outcome string
		output  int
	}{
		{semconv.Completed, 10},
		{semconv.Completed, 0}, // An embedding.
		{semconv.Aborted, 4},
		{semconv.Aborted, 0},
		{semconv.Unfinished, 6},
		{semconv.Unfinished, 0},
	} {
		spans.Request("a", 0, 1000, attrs{semconv.Outcome: r.outcome, semconv.InputTokens: 100, semconv.OutputTokens: r.output})
	}
	got := spans.Recording().Totals()
	assert.Equal(t, []records.Value{3, 20, 420}, []records.Value{got.RequestRate, got.OutputTokenRate, got.TokenRate})
	assert.Equal(t, records.Value(600), got.InputTokens)
}
