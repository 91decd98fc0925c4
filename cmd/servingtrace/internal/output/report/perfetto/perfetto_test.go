package perfetto

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

type traceEvent struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Args     map[string]any
}

// slicesOf returns the slices by name, and the time that they count from.
func slicesOf(t *testing.T, spans *recordstest.Spans) (byName map[string]traceEvent, base int64) {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	require.NoError(t, w.Add(spans.Traces))
	require.Positive(t, out.Len(), "spans are written as they come")
	require.NoError(t, w.Close())
	var file struct {
		TraceEvents         []traceEvent
		BaseTimeNanoseconds int64
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &file))
	byName = map[string]traceEvent{}
	for _, event := range file.TraceEvents {
		if event.Ph == "X" {
			byName[event.Name] = event
		}
	}
	return byName, file.BaseTimeNanoseconds
}

func TestASliceHasItsSpansTimesAndAttributes(t *testing.T) {
	got, base := slicesOf(t, recordstest.New().Step(5, 15, recordstest.Attrs{semconv.StepPhase: semconv.Decode}))
	step := got["decode step"]
	assert.Equal(t, testkit.At(5), base+int64(step.Ts)*1000)
	assert.Equal(t, 10_000.0, step.Dur)
	assert.Equal(t, semconv.Decode, step.Args[semconv.StepPhase])
}

func TestSlicesShareAThreadOnlyIfTheyNestOrFollow(t *testing.T) {
	spans := recordstest.New().Request("a", 0, 100, nil)
	spans.Add(semconv.Preempted, 10, 30, nil)
	spans.Add(semconv.Stall, 20, 40, nil)
	got, _ := slicesOf(t, spans.Request("overlapping", 50, 150, nil).Request("later", 200, 300, nil))
	assert.Equal(t, got["a"].Tid, got[semconv.Preempted].Tid)
	assert.Equal(t, got["a"].Tid, got["later"].Tid)
	assert.NotEqual(t, got["a"].Tid, got[semconv.Stall].Tid)
	assert.NotEqual(t, got["a"].Tid, got["overlapping"].Tid)
}

func TestEqualPidsOfTwoHostsStayApart(t *testing.T) {
	spans := recordstest.New().Step(0, 10, nil).Stage("here", 12, 1, 2)
	got, _ := slicesOf(t, spans.On("other", "vllm").Step(0, 10, nil).Stage("there", 12, 1, 2))
	assert.NotEqual(t, got["here"].Pid, got["there"].Pid)
}
