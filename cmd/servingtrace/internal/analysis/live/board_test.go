package live

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// load returns, for each of two hosts, a request and a step in each 10 ms between two times in seconds.
func load(from, to float64) Update {
	spans := recordstest.New()
	for _, host := range []string{"a", "b"} {
		spans.On(host, "vllm")
		for at := 1000 * from; at < 1000*to; at += 10 {
			spans.Request("r", at, at+9, recordstest.Attrs{semconv.TimeToFirstToken: 0.004})
			spans.Step(at, at+9, recordstest.Attrs{
				semconv.StepRequests: 3, semconv.StepTokens: 12, semconv.StepPrefillTokens: 10, semconv.StepCacheUsage: 0.5,
			})
		}
	}
	rec := spans.Recording()
	return Update{Requests: rec.Requests, Steps: rec.Steps, Present: &Present{Found: true, Now: testkit.At(1000 * to)}}
}

func TestTheFiguresCountWhatIsNoLongerKept(t *testing.T) {
	var b Board
	b.Apply(load(0, 60))
	assert.Len(t, b.Finished, maxKept)
	now := b.Current()
	assert.Equal(t, []records.Value{200, 2000, 400, 4}, []records.Value{now.Requests, now.PrefillTokens, now.DecodeTokens, now.FirstToken.P99})
	assert.Equal(t, []records.Value{6, 0.5}, []records.Value{now.Peak.Running, now.Peak.Cache})
	assert.False(t, now.Peak.Waiting.Known())
	requests := records.Gather(b.Trend(), func(f Figures) records.Value { return f.Requests })
	assert.Equal(t, records.Value(200), requests.Median(), "the time before the recording is unknown, not zero")

	b.Apply(load(1000, 1001))
	assert.Len(t, b.Finished, 200)
	assert.Len(t, b.steps, 200)
	assert.Len(t, b.buckets, 1)
}

func TestAnIdleServerShowsZeroAndThenItsLastMinutes(t *testing.T) {
	var b Board
	b.Apply(load(0, 10))
	assert.Equal(t, records.Value(200), b.Current().Requests)
	b.Apply(load(60, 60))
	assert.Zero(t, b.Current().Requests)
	assert.False(t, b.Stale())
	b.Apply(load(600, 600))
	assert.True(t, b.Stale())
	assert.InDelta(t, 200, float64(b.Current().Requests), 1)
}

func TestTheFiguresCountNothingThatIsNotKnownToBeDone(t *testing.T) {
	rec := recordstest.New().
		Request("a", 0, 2000, recordstest.Attrs{semconv.Outcome: semconv.Completed}).
		Request("b", 0, 2000, recordstest.Attrs{semconv.Outcome: semconv.Unfinished}).
		Step(0, 1000, recordstest.Attrs{semconv.StepPhase: semconv.Prefill}).
		Step(1000, 2000, recordstest.Attrs{semconv.StepPhase: semconv.Decode, semconv.StepTokens: 4, semconv.StepPrefillTokens: 0}).
		Recording()
	var b Board
	b.Apply(Update{Requests: rec.Requests, Steps: rec.Steps, Present: &Present{Found: true, Now: testkit.At(2000)}})
	now := b.Current()
	assert.Equal(t, []records.Value{0.5, 2}, []records.Value{now.Requests, now.DecodeTokens})
	assert.False(t, now.PrefillTokens.Known())
}
