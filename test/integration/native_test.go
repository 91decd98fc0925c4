package integration_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

const nativeFile = "native-otlp.jsonl"

func forEachNativeFile(t *testing.T, test func(t *testing.T, name, path string)) {
	paths, err := filepath.Glob(testkit.Path(t, "serve-*", nativeFile))
	require.NoError(t, err)
	for _, path := range append(paths, testkit.Path(t, "torch", nativeFile)) {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, path)
		})
	}
}

func sendNative(t *testing.T, to consumer.Traces, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		require.NoError(t, err)
		traces.MarkReadOnly()
		require.NoError(t, to.ConsumeTraces(t.Context(), traces))
	}
}

// requestsOf returns the request that each native span leads to, by child or by link. It must be exactly one.
func requestsOf(t *testing.T, spans testkit.Spans) map[string]*testkit.Span {
	t.Helper()
	byID, found, taken := map[string]*testkit.Span{}, map[string]*testkit.Span{}, map[*testkit.Span]bool{}
	for _, request := range spans.Named("request") {
		byID[request.ID] = request
	}
	for _, native := range spans.Named("llm_request") {
		candidates := native.Children.Named("request")
		for _, linking := range append(native.Children.Named("request_link"), native) {
			for _, link := range linking.Links {
				candidates = append(candidates, byID[link])
			}
		}
		request := only(t, candidates)
		assert.Equal(t, native.Attrs["gen_ai.request.id"], request.Attrs["serving.request.id"])
		assert.False(t, taken[request], "two spans lead to %v", request)
		found[native.ID], taken[request] = request, true
	}
	return found
}

func TestNativeSpansAloneGetPhases(t *testing.T) {
	forEachNativeFile(t, func(t *testing.T, _, path string) {
		spans := derive(t, path)
		testkit.CheckStructure(t, spans)
		require.Len(t, requestsOf(t, spans), len(testkit.ReadSpans(t, path)))
		for _, native := range spans.Named("llm_request") {
			request := native.Child("request")
			for phase, key := range map[string]string{"queue": "time_in_queue", "prefill": "time_in_model_prefill", "decode": "time_in_model_decode"} {
				if seconds := native.Number("gen_ai.latency." + key); seconds > 0 {
					assert.InDelta(t, seconds, request.Child(phase).Seconds(), 1e-8)
					assert.InDelta(t, seconds, request.Number("gen_ai.latency."+key), 1e-8)
				}
			}
			firstToken := min(native.Number("gen_ai.latency.time_to_first_token"), native.Seconds()-native.Number("gen_ai.latency.time_in_model_decode"))
			assert.InDelta(t, firstToken, float64(request.Child("prefill").End-native.Start)/1e9, 1e-8)
			assert.Equal(t, native.Attrs["gen_ai.usage.completion_tokens"], request.Attrs["gen_ai.usage.output_tokens"])
		}
		synctest.Test(t, func(t *testing.T) {
			c := newCollector()
			sendNative(t, c.startProcessor(t), path)
			assert.Equal(t, len(spans.Named("llm_request")), c.sink.Count(), "they are forwarded at once")
			time.Sleep(7 * time.Second)
			testkit.RequireSame(t, spans, c.sink.Spans())
		})
	})
}

func isRecorded(request *testkit.Span) bool { return request.Attrs["serving.request.source"] == nil }

func TestNativeSpansWithTheirRecording(t *testing.T) {
	forEachNativeFile(t, func(t *testing.T, name, path string) {
		recorded, spans := derive(t, testkit.Prof(t, name)), derive(t, path, testkit.Prof(t, name))
		testkit.CheckStructure(t, spans)
		want := requestsOf(t, spans)
		require.Len(t, want, len(testkit.ReadSpans(t, path)))
		assert.Empty(t, spans.Named("request_link"))
		assert.Len(t, slices.DeleteFunc(spans.Named("request"), func(s *testkit.Span) bool { return !isRecorded(s) }), len(recorded.Named("request")))
		for _, native := range spans.Named("llm_request") {
			request := want[native.ID]
			if !isRecorded(request) {
				assert.Empty(t, recorded.Requests(request.Attrs["serving.request.id"].(string)), "a second set of phases")
			} else if request.Attrs["serving.request.partial"] == nil && request.Attrs["serving.request.outcome"] == "completed" {
				// Where an id recurs, this tells its uses apart.
				assert.Less(t, time.Duration(native.Start-request.Start).Abs(), 100*time.Millisecond)
			}
		}

		for _, after := range []time.Duration{0, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				c := newCollector(testkit.Prof(t, name))
				processor := c.startProcessor(t)
				c.startReceiver(t, processor)
				time.Sleep(after)
				sendNative(t, processor, path)
				assert.Len(t, c.sink.Spans().Named("llm_request"), len(want), "they are forwarded at once")
				time.Sleep(pastTimeout)
				c.stop(t)
				live := c.sink.Spans()
				for id, request := range requestsOf(t, live) {
					assert.Equal(t, want[id].ID, request.ID)
				}
				assert.Len(t, live.Named("request"), len(spans.Named("request")))
				assert.Equal(t, after == 0, len(live.Named("request_link")) > 0)
			})
		}
	})
}

func TestANativeSpanFromBeforeARestartGetsNoSecondPhases(t *testing.T) {
	path := testkit.Path(t, "serve-basic", nativeFile)
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(testkit.Prof(t, "serve-basic")).withStorage()
		c.start(t)
		time.Sleep(time.Minute)
		c.stop(t)
		before := c.sink.Count()
		sendNative(t, c.startProcessor(t), path)
		time.Sleep(time.Minute)
		c.stop(t)
		assert.Equal(t, before+len(testkit.ReadSpans(t, path)), c.sink.Count())
	})
}

func writeNative(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spans.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryWayOfSavingNativeSpans(t *testing.T) {
	path := testkit.Path(t, "torch", nativeFile)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	want, lines := derive(t, path), string(data)
	indented := func(indent string) string {
		var out bytes.Buffer
		for line := range bytes.Lines(data) {
			require.NoError(t, json.Indent(&out, line, "", indent))
		}
		return out.String()
	}
	for name, text := range map[string]string{
		"Windows": "\uFEFF" + strings.ReplaceAll(lines, "\n", "\r\n"), "indented": indented("  "), "broken into lines": indented(""),
		"twice": lines + "\n" + lines, "after a cut line": lines[:300] + "\n" + lines, "on one line": strings.ReplaceAll(lines, "\n", ""),
	} {
		got := derive(t, filepath.Dir(writeNative(t, text)))
		assert.Empty(t, testkit.Difference(want, got), name)
		assert.Len(t, got.Names(), len(want), name)
	}
}

func TestNativeSpansMoveWithTheirRecording(t *testing.T) {
	job := offline.NewJob(testkit.Prof(t, "serve-ids"), testkit.Path(t, "serve-ids", nativeFile))
	original := run(t, job)
	job.Once.ShiftToNow = true
	moved := run(t, job)
	assert.Equal(t, original.Names(), moved.Names())
	for id, request := range requestsOf(t, moved) {
		assert.True(t, isRecorded(request))
		assert.NotContains(t, requestsOf(t, original), id)
	}
}

func TestNativeSpansOfOtherVersions(t *testing.T) {
	native := func(id string, start int64, latencies map[string]float64) string {
		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName("llm_request")
		span.SetTraceID([16]byte{1})
		span.SetSpanID([8]byte{2})
		span.SetStartTimestamp(pcommon.Timestamp(start))
		span.SetEndTimestamp(pcommon.Timestamp(start + 10e9))
		span.Attributes().PutStr("gen_ai.request.id", id)
		for key, seconds := range latencies {
			span.Attributes().PutDouble("gen_ai.latency."+key, seconds)
		}
		text, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
		require.NoError(t, err)
		return writeNative(t, string(text))
	}
	v0 := only(t, derive(t, native("a", 1e18, map[string]float64{"time_in_queue": 1, "time_to_first_token": 3, "e2e": 10})).Named("request"))
	assert.Equal(t, []string{"queue", "prefill", "decode"}, v0.Children.Names())
	assert.Equal(t, 2.0, v0.Child("prefill").Seconds())

	impossible := derive(t, native("a", 1e18, map[string]float64{"time_in_queue": 1, "time_in_model_prefill": 5, "time_in_model_decode": 1, "time_to_first_token": 3}))
	assert.Empty(t, only(t, impossible.Named("request")).Children)

	// From 0.14 the engine's id has a suffix that the span's lacks.
	v := testkit.NewVLLM()
	v.Serve(0, "cmpl-mine-0", "cmpl-mine-0-0a1b2c3d", 3)
	dir := testkit.Write(t, v.Processes()...)
	start := only(t, derive(t, dir).Named("request")).Start
	assert.Equal(t, "0200000000000000", only(t, derive(t, dir, native("cmpl-mine-0", start, nil)).Named("request")).Parent)
	assert.Len(t, derive(t, dir, native("cmpl-mine-0", start+60e9, nil)).Named("request"), 2, "the id was used again later")
}
