package testkit

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Expected is a recording's ground truth, which was logged apart from the
// profiler. What it leaves out is not checked.
type Expected struct {
	Limits struct {
		StepEnd   float64 `json:"step_end_ms"`
		StepStart float64 `json:"step_start_ms"`
		Other     float64 `json:"other_ms"`
		Median    float64 `json:"median_ms"`
	}
	ForwardSpans int `json:"forward_spans"`
	// NoPasses is set where the profiler records no scheduling pass.
	NoPasses bool `json:"no_scheduling_rows"`
	Requests []expectedRequest
	Steps    []expectedStep
}

type expectedRequest struct {
	ID                    string
	Cut, Optional, Joined bool
	Outcome               []string
	TimeToFirstToken      *float64 `json:"ttft_s"`
	FrontEndFirstToken    *bounds  `json:"front_end_ttft_s"`
	Input                 *bounds  `json:"input_tokens"`
	Output                *bounds  `json:"output_tokens"`
	Cached                *bounds  `json:"cached_tokens"`
	Preemptions, Steps    *bounds
	Arrival               int64 `json:"arrival_ns"`
	Queued                int64 `json:"queued_ns"`
	Scheduled             int64 `json:"scheduled_ns"`
	FirstToken            int64 `json:"first_token_ns"`
	LastToken             int64 `json:"last_token_ns"`
}

type expectedStep struct {
	Start            int64 `json:"start_ns"`
	End              int64 `json:"end_ns"`
	Phase            string
	Requests, Tokens *int64
	PrefillTokens    *int64 `json:"prefill_tokens"`
}

// bounds is a number, or a pair that gives a range.
type bounds [2]float64

func (b *bounds) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[2]float64)(b))
	}
	err := json.Unmarshal(data, &b[0])
	b[1] = b[0]
	return err
}

// CheckRecording holds spans against the structure and a recording's ground truth.
func CheckRecording(t testing.TB, recording string, spans Spans) {
	t.Helper()
	CheckExpected(t, Path(t, recording, "expected.json"), spans)
}

// CheckExpected is CheckRecording for an expected.json anywhere.
func CheckExpected(t testing.TB, path string, spans Spans) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var e Expected
	require.NoError(t, json.Unmarshal(data, &e))
	CheckStructure(t, spans)
	e.checkRequests(t, spans)
	e.checkSteps(t, spans)
}

func (e *Expected) checkRequests(t testing.TB, spans Spans) {
	wanted := map[string][]expectedRequest{}
	for _, want := range e.Requests {
		wanted[want.ID] = append(wanted[want.ID], want)
	}
	requests := spans.Named("request")
	for _, span := range requests {
		assert.NotEmpty(t, wanted[span.Attrs["serving.request.id"].(string)], "no such request: %v", span)
	}
	errors := map[string][]float64{}
	for id, wants := range wanted {
		got := requests.Requests(id)
		if wants[0].Cut {
			assert.True(t, wants[0].Optional || len(got) > 0, "%s is missing", id)
			for _, span := range got {
				e.checkCutRequest(t, wants[0], span)
			}
			continue
		}
		require.Len(t, got, len(wants), id)
		for i, want := range wants {
			e.checkCounts(t, want, got[i])
			e.checkTimes(t, want, got[i], errors)
			assert.True(t, !want.Joined || got[i].Trace == got[0].Trace, "%s lies in two traces", id)
		}
	}
	for moment, values := range errors {
		assert.LessOrEqual(t, Median(values), e.Limits.Median, "median error of %s in ms", moment)
	}
}

func (e *Expected) checkCutRequest(t testing.TB, want expectedRequest, span *Span) {
	assert.True(t, span.Attrs["serving.request.partial"] == true || span.Attrs["serving.request.outcome"] != "completed", "shown as whole: %v", span)
	if got, ok := span.Attrs["gen_ai.latency.time_to_first_token"]; ok && assert.NotNil(t, want.TimeToFirstToken, span) {
		assert.InDelta(t, *want.TimeToFirstToken, got, e.Limits.Other/1000, span)
	}
}

func (*Expected) checkCounts(t testing.TB, want expectedRequest, span *Span) {
	assert.Contains(t, want.Outcome, span.Attrs["serving.request.outcome"], span)
	assert.Nil(t, span.Attrs["serving.request.partial"], span)
	for key, b := range map[string]*bounds{
		"gen_ai.usage.input_tokens": want.Input, "gen_ai.usage.output_tokens": want.Output, "gen_ai.usage.cache_read.input_tokens": want.Cached,
		"serving.request.preemptions": want.Preemptions, "serving.request.steps": want.Steps,
	} {
		if got := span.Number(key); b != nil {
			assert.True(t, b[0] <= got && got <= b[1], "%s should be in %v: %v", key, *b, span)
		}
	}
	if want.Preemptions != nil {
		assert.Len(t, span.Descendants().Named("preempted"), int(want.Preemptions[0]), span)
	}
}

func (e *Expected) checkTimes(t testing.TB, want expectedRequest, span *Span, errors map[string][]float64) {
	for phase, key := range map[string]string{"queue": "time_in_queue", "prefill": "time_in_model_prefill", "decode": "time_in_model_decode"} {
		seconds := 0.0
		for _, child := range span.Children.Named(phase) {
			seconds += child.Seconds()
		}
		assert.InDelta(t, seconds, span.Number("gen_ai.latency."+key), 1e-6, "%s of %v", key, span)
	}
	e.checkFirstToken(t, want, span)
	none := &Span{}
	queue, prefill, decode := span.Child("queue"), span.Child("prefill"), span.Child("decode")
	assert.True(t, prefill == nil || prefill.Child("prefill_step") != nil, "no prefill_step: %v", span)
	for _, moment := range []struct {
		name      string
		want, got int64
		limit     float64
	}{
		{"arrival", want.Arrival, span.Start, e.Limits.Other},
		{"queued", want.Queued, cmp.Or(queue, none).Start, e.Limits.Other},
		{"scheduled", want.Scheduled, cmp.Or(prefill, decode, none).Start, e.Limits.Other},
		{"first token", want.FirstToken, cmp.Or(prefill, none).End, e.Limits.StepEnd},
		{"last token", want.LastToken, cmp.Or(decode, prefill, none).End, e.Limits.StepEnd},
	} {
		if moment.want != 0 {
			errors[moment.name] = append(errors[moment.name], millisApart(moment.want, moment.got))
			assert.LessOrEqual(t, millisApart(moment.want, moment.got), moment.limit, "%s of %v", moment.name, span)
		}
	}
}

func (e *Expected) checkFirstToken(t testing.TB, want expectedRequest, span *Span) {
	got, limit := span.Number("gen_ai.latency.time_to_first_token"), e.Limits.Other/1000
	if b := want.FrontEndFirstToken; b != nil {
		assert.True(t, b[0]-limit <= got && got <= b[1]+limit, "the front end had the first token after %v: %v", *b, span)
	}
	if want.Arrival != 0 && want.FirstToken != 0 {
		inEngine := got - span.Number("serving.request.first_token_delay")
		assert.InDelta(t, float64(want.FirstToken-want.Arrival)/1e9, inEngine, 2*limit, span)
	}
}

func (e *Expected) checkSteps(t testing.TB, spans Spans) {
	got := spans.Named("execute_model")
	require.Len(t, got.Names(), len(e.Steps))
	slices.SortFunc(got, func(a, b *Span) int { return cmp.Compare(a.End, b.End) })
	slices.SortFunc(e.Steps, func(a, b expectedStep) int { return cmp.Compare(a.End, b.End) })
	var errors []float64
	for _, want := range e.Steps {
		// Two engines' steps can end in either order.
		distance := func(s *Span) float64 { return millisApart(s.Start, want.Start) + millisApart(s.End, want.End) }
		span := slices.MinFunc(got[:min(3, len(got))], func(a, b *Span) int { return cmp.Compare(distance(a), distance(b)) })
		got = slices.DeleteFunc(got, func(s *Span) bool { return s == span })

		errors = append(errors, millisApart(span.End-span.Start, want.End-want.Start))
		assert.LessOrEqual(t, millisApart(span.Start, want.Start), e.Limits.StepStart, span)
		assert.LessOrEqual(t, millisApart(span.End, want.End), e.Limits.StepEnd, span)
		assert.True(t, want.Phase == "" || want.Phase == span.Attrs["serving.step.phase"], "phase should be %s: %v", want.Phase, span)
		for key, count := range map[string]*int64{"requests": want.Requests, "tokens": want.Tokens, "prefill_tokens": want.PrefillTokens} {
			assert.True(t, count == nil || *count == span.Attrs["serving.step."+key], "%s of %v", key, span)
		}
	}
	assert.LessOrEqual(t, Median(errors), e.Limits.Median, "median error of execute_model in ms")
	// A cut can take the scheduling pass of each window's first step, and the last steps' results.
	if !e.NoPasses {
		assert.GreaterOrEqual(t, len(spans.Named("schedule")), len(e.Steps)-2)
	}
	assert.GreaterOrEqual(t, float64(len(spans.Named("forward"))), 0.95*float64(e.ForwardSpans))
}

func millisApart(a, b int64) float64 { return math.Abs(float64(a-b)) / 1e6 }

// Median returns the median of values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
