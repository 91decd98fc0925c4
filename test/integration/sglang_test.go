package integration_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
	"github.com/servingtrace/servingtrace/test/offline"
)

const sglangSpans = "../spans/sglang-0.5.18"

func readLines[T any](t *testing.T, path string) (items []T) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var item T
		require.NoError(t, json.Unmarshal(line, &item))
		items = append(items, item)
	}
	return items
}

func TestSGLangsOwnSpansGiveItsSteps(t *testing.T) {
	type member struct{ Discarded string }
	truth := readLines[struct {
		Mode     string
		Requests []member
		Pass     int64 `json:"schedule_start_ns"`
		Start    int64 `json:"start_ns"`
		Result   int64 `json:"result_ns"`
		End      int64 `json:"end_ns"`
	}](t, testkit.Path(t, sglangSpans, "steps.jsonl"))
	steps := derive(t, testkit.Path(t, sglangSpans, nativeFile)).Named("step")
	slices.SortFunc(steps, func(a, b *testkit.Span) int { return int(a.Start - b.Start) })
	require.Len(t, steps, 185)
	require.Len(t, truth, len(steps))
	for i, want := range truth {
		got := steps[i]
		assert.EqualValues(t, len(want.Requests), got.Attrs[semconv.StepRequests], i)
		assert.Equal(t, want.Mode == "DECODE", got.Attrs[semconv.StepPhase] == semconv.Decode, i)
		assert.True(t, want.Pass <= got.Start && got.Start <= want.Start, "step %d begins between its pass and its launch", i)
		if !slices.Contains(want.Requests, member{}) {
			assert.Empty(t, got.Children, "no span ends with the result of step %d", i)
			continue
		}
		end := only(t, got.Children.Named("execute_model")).End
		assert.True(t, want.Result <= end && end <= want.End, "step %d ends while its result is processed", i)
	}
}

func TestSGLangsOwnSpansGiveEachRequestItsPhases(t *testing.T) {
	spans := derive(t, testkit.Path(t, sglangSpans, nativeFile))
	for _, want := range readLines[struct {
		ID     string `json:"request_id"`
		Queued int64  `json:"queued_ns"`
		Engine struct {
			First int64 `json:"first_token_step_end_ns"`
			Last  int64 `json:"last_token_step_end_ns"`
		}
	}](t, testkit.Path(t, sglangSpans, "truth.jsonl")) {
		request := only(t, spans.Requests(want.ID))
		assert.InDelta(t, 0, want.Queued-only(t, request.Children.Named("queue")).Start, 2e6)
		// The truth has the end of the processing of a result, and the spans a moment in it.
		assert.InDelta(t, 0, want.Engine.First-only(t, request.Children.Named("prefill")).End, 10e6)
		assert.InDelta(t, 0, want.Engine.Last-only(t, request.Children.Named("decode")).End, 10e6)
		// Also without streaming, where SGLang's own figure covers the whole request.
		assert.InDelta(t, float64(want.Engine.First-request.Start)/1e9, request.Number(semconv.TimeToFirstToken), 0.01)
		assert.NotContains(t, request.Attrs, semconv.BudgetPrefix+semconv.Unrecorded)
	}
}

func TestSGLangsOwnSpansGiveTheSameLiveAndShifted(t *testing.T) {
	path := testkit.Path(t, sglangSpans, nativeFile)
	want := derive(t, path)
	job := offline.NewJob(path)
	job.Once.ShiftToNow = true
	assert.Len(t, run(t, job).Named("execute_model"), len(want.Named("execute_model")))

	synctest.Test(t, func(t *testing.T) {
		c := newCollector()
		sendNative(t, c.startProcessor(t), path)
		time.Sleep(10 * time.Second)
		for _, name := range []string{"step", "execute_model", "request", "queue"} {
			testkit.RequireSame(t, want.Named(name), c.sink.Spans().Named(name))
		}
		c.stop(t)
	})
}

// traceOfSteps writes a torch trace of some of the steps that SGLang's own spans show.
func traceOfSteps(t *testing.T, pid, from, to int) string {
	trace := &kineto.Trace{PID: pid, World: 1}
	for _, step := range readLines[struct {
		Start int64 `json:"start_ns"`
	}](t, testkit.Path(t, sglangSpans, "steps.jsonl"))[from:to] {
		trace.Step("step[DECODE bs=4]", float64(step.Start-kineto.Base)/1000)
	}
	return trace.Write(t, t.TempDir(), "17.5-TP-0.trace.json")
}

func TestATorchTraceBesideSGLangsOwnSpansCountsNoStepTwice(t *testing.T) {
	const scheduler = 26386
	path := testkit.Path(t, sglangSpans, nativeFile)
	steps := derive(t, path, traceOfSteps(t, scheduler, 40, 90)).Named("step")
	require.Len(t, steps, 185)
	slices.SortFunc(steps, func(a, b *testkit.Span) int { return int(a.Start - b.Start) })
	for i, step := range steps {
		assert.Equal(t, 40 <= i && i < 90, step.Attrs[semconv.StepHostTime] != nil, i)
	}
	assert.Len(t, derive(t, path, traceOfSteps(t, scheduler+1, 40, 90)).Named("step"), 185+50, "another engine's")

	// A collector has sent the spans' steps by the time the trace is written.
	synctest.Test(t, func(t *testing.T) {
		c := newCollector()
		processor := c.startProcessor(t)
		sendNative(t, processor, path)
		time.Sleep(10 * time.Second)
		job := offline.NewJob(traceOfSteps(t, scheduler, 40, 90))
		settings := receivertest.NewNopSettings(servingtracereceiver.NewFactory().Type())
		_, err := servingtracereceiver.ReadOnce(t.Context(), settings, job.Receiver, job.Once, processor)
		require.NoError(t, err)
		c.stop(t)
		assert.Len(t, c.sink.Spans().Named("step"), 185)
	})
}

func TestSGLangsRanksCountOnceAndItsEnginesApart(t *testing.T) {
	for name, want := range map[string]int{"sglang-tp2": 1, "sglang-dp2": 2} {
		schedulers := map[any]bool{}
		for _, step := range derive(t, testkit.Prof(t, name)).Named("step") {
			schedulers[step.Attrs[semconv.ProcessID]] = true
		}
		assert.Len(t, schedulers, want, name)
	}
}

func TestANewerSGLangGetsNoTokenCountThatItsRowsLack(t *testing.T) {
	requests := derive(t, testkit.Prof(t, "sglang-0.5.18")).Named("request")
	require.NotEmpty(t, requests)
	for _, request := range requests {
		for _, key := range []string{semconv.InputTokens, semconv.OutputTokens, semconv.TimePerOutputToken} {
			assert.NotContains(t, request.Attrs, key)
		}
	}
}

func TestARetractedRequestOfSGLangRecomputes(t *testing.T) {
	retracted := 0
	for _, request := range derive(t, testkit.Prof(t, "sglang-retract")).Named("request") {
		if request.Number(semconv.Preemptions) > 0 {
			retracted++
			assert.Positive(t, request.Number(semconv.BudgetPrefix+semconv.Recompute), request)
		}
	}
	assert.Equal(t, 4, retracted)
}

func TestTheChoicesOfAnSGLangCallShareATraceAndItsPromptsDoNot(t *testing.T) {
	byTrace := map[string]int{}
	spans := derive(t, testkit.Prof(t, "format2-sglang-calls"))
	for _, request := range spans.Named(semconv.Request) {
		if request.Number(semconv.RequestChoices) > 1 {
			byTrace[request.Trace]++
		}
	}
	// One prompt with three choices and two with two, each with the request that caches it.
	assert.Equal(t, []int{3, 3, 4}, slices.Sorted(maps.Values(byTrace)))
}

func TestSGLangsHalvesShareATraceByTheirRoom(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "format2-sglang-disaggregated"))
	for _, n := range []string{"1", "2", "3", "4", "5"} {
		prefill := only(t, requestsFrom(spans, "prefill-"+n, semconv.Prefill))
		decode := only(t, requestsFrom(spans, "decode-"+n, semconv.Decode))
		assert.Equal(t, prefill.Trace, decode.Trace)
		assert.Greater(t, decode.Child(semconv.KVTransfer).End-prefill.Child(semconv.Prefill).End, int64(20e6), "a transfer took 20 ms")
	}
}

func TestSGLangsAcceptedDraftsAreThoseOfItsOwnCount(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "format2-sglang-spec"))
	for _, want := range readLines[struct {
		ID              string
		Checks, Correct float64
	}](t, testkit.Path(t, "format2-sglang-spec", "drafts.jsonl")) {
		request := only(t, spans.Requests(want.ID))
		assert.Equal(t, 3*want.Checks, request.Number(semconv.DraftTokens), request)
		// SGLang also counts the last step's drafts that lie beyond the end of the output.
		assert.InDelta(t, want.Correct-1.5, request.Number(semconv.AcceptedTokens), 1.5, request)
	}
}
