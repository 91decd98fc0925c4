package rolling

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// withPreemptions adds requests of one second each, and a step at which the cache was full.
func withPreemptions(spans *recordstest.Spans, count int, preempted float64) *recordstest.Spans {
	for range count - 1 {
		spans.Request("a", 0, 1000, recordstest.Attrs{
			semconv.BudgetPrefix + semconv.Preempted: preempted, semconv.BudgetPrefix + semconv.Decode: 1 - preempted,
		})
	}
	return spans.Step(0, 10, recordstest.Attrs{semconv.StepCacheUsage: 1.0})
}

func TestAShortRecordingHasTheReportsFindings(t *testing.T) {
	var f Findings
	want := findings.Of(withPreemptions(recordstest.New(), 10, 0.5).Recording(f.Consumer()), false)
	require.NotEmpty(t, want)
	assert.Equal(t, want, f.Finish())
}

func TestAShareIsOfTheWholeRecording(t *testing.T) {
	var f Findings
	withPreemptions(withPreemptions(recordstest.New(), StretchSize, 0.5), StretchSize, 0).Recording(f.Consumer())
	found := f.Finish()
	require.Len(t, found, 1)
	assert.InDelta(t, 0.25, float64(found[0].Share), 1e-9)
	assert.Contains(t, found[0].Evidence[0], "1 of the recording's 2 stretches")
}
