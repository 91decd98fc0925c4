package summary

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type attrs = recordstest.Attrs

func summaryOf(spans *recordstest.Spans) *Summary {
	s := New(Breakdown{})
	spans.Recording(s.Consumer())
	return s
}

func TestTheTableCountsAndShowsOnlyWhatWasRecorded(t *testing.T) {
	spans := recordstest.New().
		Request("a", 0, 50, attrs{semconv.Outcome: semconv.Completed, semconv.TimeInQueue: 0.003}).
		Request("b", 0, 50, attrs{semconv.Partial: true}).
		Step(0, 10, attrs{semconv.StepPhase: semconv.Decode}).
		Step(10, 40, attrs{semconv.StepPhase: semconv.Decode, semconv.StepSlow: true}).
		Step(40, 45, attrs{semconv.StepDeviceTime: 0.004})
	spans.Add(semconv.Dispatch, 0, 70, nil)
	got := summaryOf(spans).String()
	assert.Contains(t, got, `requests  2: 1 completed, 1 unknown (1 recorded only in part); 1 dispatched by a coordinator
steps     3 (1 slow)

milliseconds              count         p50         p90         p99
queue                         1        3.00        3.00        3.00
prefill                       0           -           -           -
decode                        0           -           -           -
time to first token           0           -           -           -
time per output token         0           -           -           -
end to end                    0           -           -           -
execute_model decode          2       10.00       30.00       30.00
execute_model                 1        5.00        5.00        5.00
device time                   1        4.00        4.00        4.00

the model's time          share     seconds  by the wall clock
in decode steps           88.9%       0.040
in unknown steps          11.1%       0.005
`)
	assert.Contains(t, got, "(70ms)")
}

func TestCausesAndCulpritsComeLargestFirst(t *testing.T) {
	spans := recordstest.New()
	for i, id := range []string{"a", "b", "c", "\x1b[2J"} {
		spans.Request(id, 0, 4000, attrs{
			semconv.BudgetPrefix + semconv.Queue: 1.0, semconv.BudgetPrefix + semconv.Decode: 3.0,
			semconv.CostToOthers: float64(i + 1),
		})
	}
	assert.Contains(t, summaryOf(spans).String(), `
decode                    75.0%      12.000  computing its own output
queue                     25.0%       4.000  waiting for a place in the batch

cost others most, in seconds summed over them
    4.000  "\x1b[2J"
    3.000  "c"
    2.000  "b"

`)
}

func TestTheLargestClockLagIsWarnedOfOnce(t *testing.T) {
	spans := recordstest.New()
	for id, decodeStart := range map[string]float64{"a": 15, "b": 5} {
		spans.On("p", "mindie").Request(id, 0, 30, attrs{semconv.Role: semconv.Prefill, semconv.TimeToFirstToken: 0.025})
		spans.On("d", "mindie").Request(id, decodeStart, 90, attrs{semconv.Role: semconv.Decode})
	}
	warnings := summaryOf(spans).Warnings()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "--clock-offset d=20.001ms")
}

func TestEveryPartOfTheBudgetIsExplained(t *testing.T) {
	for _, part := range semconv.BudgetParts {
		assert.NotEmpty(t, meanings[part], part)
	}
}

func TestASummaryIsEmptyUntilASpanComes(t *testing.T) {
	assert.True(t, summaryOf(recordstest.New()).Empty())
	assert.False(t, summaryOf(recordstest.New().Step(0, 1, nil)).Empty())
}
