package perfetto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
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
	w := NewWriter(&out, 0)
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

func TestALongRunKeepsWhatIsSlowAndSaysWhatItLeftOut(t *testing.T) {
	const maxBytes = 20_000
	write := func(slowFrom int) (file, note string) {
		spans := recordstest.New()
		for i := range 1000 {
			at, firstToken := float64(10*i), 0.1
			if i >= slowFrom {
				firstToken = 5
			}
			spans.Request(fmt.Sprint("request-", i), at, at+10, recordstest.Attrs{semconv.TimeToFirstToken: firstToken})
			spans.Step(at, at+10, recordstest.Attrs{semconv.StepSlow: i >= slowFrom})
		}
		var out bytes.Buffer
		w := NewWriter(&out, maxBytes)
		require.NoError(t, w.Add(spans.Traces))
		require.NoError(t, w.Close())
		require.True(t, json.Valid(out.Bytes()))
		assert.Less(t, out.Len(), maxBytes+1000)
		assert.Contains(t, out.String(), w.LeftOut())
		return out.String(), w.LeftOut()
	}
	file, note := write(999)
	assert.Contains(t, file, `"request-999"`)
	assert.Contains(t, file, `"serving.step.slow":true`)
	assert.NotContains(t, file, `"request-998"`)
	assert.Contains(t, note, fmt.Sprint(1000-strings.Count(file, `"name":"request-`), " requests"))
	assert.NotContains(t, note, "not all")

	_, note = write(500)
	assert.Contains(t, note, "not all of those")
}
