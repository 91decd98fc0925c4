package operators

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestSumsStaySmallAndLeaveOutAStepThatWasRecordedInPart(t *testing.T) {
	var all Ranks
	for step := range 5001 {
		span := ptrace.NewSpan()
		span.Attributes().PutDouble(semconv.StepDeviceBusyTime, float64(step))
		times := []any{1e-9, 2e-9, 3e-9}
		if step == 0 {
			times = times[1:]
		}
		require.NoError(t, span.Attributes().PutEmptySlice(semconv.ExpertLayerTimes).FromRaw(times))
		all.Add("host", span)
	}
	require.Len(t, all, 1)
	assert.Equal(t, []int64{5000, 10000, 15000}, all[0].LayerTimes())
	samples := all[0].Samples
	assert.LessOrEqual(t, len(samples), maxSamples)
	assert.InDelta(t, 2500, samples[len(samples)/2].Busy, 10)
}

func TestStudentTMatchesItsTable(t *testing.T) {
	for degrees, want := range map[float64]float64{5: 2.5706, 10: 2.2281, 120: 1.9799} {
		assert.InEpsilon(t, want, studentT(degrees), 0.0002)
	}
}
