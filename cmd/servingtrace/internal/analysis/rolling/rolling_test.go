package rolling

import (
	"fmt"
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

func TestAChangeOfSpeedDoesNotDependOnTheStretches(t *testing.T) {
	const stepsInASecond = 50
	// Steps take twice as long in a range of them.
	findingsOf := func(from, to int) []findings.Finding {
		spans := recordstest.New()
		for i := range 2 * StretchSize {
			start, size := float64(1000*i/stepsInASecond), 1+i%8
			length := float64(1 + size)
			if i >= from && i < to {
				length *= 2
			}
			spans.Step(start, start+length, recordstest.Attrs{semconv.StepRequests: size, semconv.StepTokens: size, semconv.StepPrefillTokens: 0})
		}
		var f Findings
		whole := findings.Of(spans.Recording(f.Consumer()), false)
		found := f.Finish()
		assert.ElementsMatch(t, whole, found)
		return found
	}
	assert.Empty(t, findingsOf(StretchSize-10*stepsInASecond, StretchSize), "it was over in ten seconds")
	found := findingsOf(StretchSize, 2*StretchSize)
	require.Len(t, found, 1)
	assert.Equal(t, "The engine became slower, and stayed so", found[0].Title)
}

func TestACauseThatIsSlightInTheWholeIsNoFinding(t *testing.T) {
	var f Findings
	withPreemptions(withPreemptions(recordstest.New(), StretchSize, 0.03), StretchSize, 0).Recording(f.Consumer())
	assert.Empty(t, f.Finish())
}

func TestLoadIsComparedAcrossTheStretches(t *testing.T) {
	// The hosts are read in turn, each with as many tokens in a step as a function of its number gives.
	findingsOf := func(first, second func(i int) int) []findings.Finding {
		spans := recordstest.New()
		for _, from := range []int{0, StretchSize / 4} {
			for host, tokens := range []func(int) int{first, second} {
				spans.On(fmt.Sprint("pod", host), "vllm")
				for i := from; i < from+StretchSize/4; i++ {
					start := float64(10 * i)
					spans.Request("a", start, start+10, nil).Step(start, start+10, recordstest.Attrs{semconv.StepTokens: tokens(i)})
				}
			}
		}
		var f Findings
		whole := findings.Of(spans.Recording(f.Consumer()), false)
		found := f.Finish()
		assert.Equal(t, fmt.Sprint(whole), fmt.Sprint(found))
		return found
	}
	rising := func(i int) int { return 10 + 20*(i/(StretchSize/4)) }
	assert.Empty(t, findingsOf(rising, func(i int) int { return 40 - rising(i) }))
	found := findingsOf(rising, func(int) int { return 10 })
	require.Len(t, found, 1)
	assert.Contains(t, found[0].Evidence[0], "pod0 computed 80000 tokens, 2 times their mean of 40000")
}
