package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/version"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// The tests give times in milliseconds.
const ms = int64(time.Millisecond)

var scheduler = &event.Process{Host: "here", PID: 1}

// rendered returns the spans that add makes. Every host's resource names the service "engine".
func rendered(t *testing.T, add func(*render.Output)) testkit.Spans {
	t.Helper()
	traces, resource := ptrace.NewTraces(), pcommon.NewMap()
	resource.PutStr("service.name", "engine")
	add(render.NewOutput(traces, func(string) pcommon.Map { return resource }))
	assert.Equal(t, version.Number, traces.ResourceSpans().At(0).ScopeSpans().At(0).Scope().Version())
	var sink testkit.Sink
	require.NoError(t, sink.ConsumeTraces(t.Context(), traces))
	return sink.Spans()
}

func renderStep(t *testing.T, step *steps.Step) *testkit.Span {
	return rendered(t, func(o *render.Output) { o.Step(step, scheduler) }).Named("step")[0]
}

func renderRequest(t *testing.T, r *requests.Request) *testkit.Span {
	return rendered(t, func(o *render.Output) { o.Request(r, "") }).Named("request")[0]
}

// outline describes a span as "name start-end", with its children in brackets.
func outline(span *testkit.Span) string {
	text := fmt.Sprintf("%s %d-%d", span.Name, span.Start/ms, span.End/ms)
	var children []string
	for _, child := range span.Children {
		children = append(children, outline(child))
	}
	if children != nil {
		text += " [" + strings.Join(children, ", ") + "]"
	}
	return text
}

// aStep is scheduled from 10 to 12, and executed until 30.
func aStep() *steps.Step {
	return &steps.Step{
		Ref:    ids.Ref{Trace: pcommon.TraceID{1}, Span: 100},
		Course: steps.Course{ScheduleStart: 10 * ms, ScheduleEnd: 12 * ms},
		Start:  12 * ms, End: 30 * ms,
	}
}

func TestStagesNestByWorkerAndTime(t *testing.T) {
	stage := func(name string, pid, start, end int64) steps.Stage {
		return steps.Stage{Name: name, Start: start * ms, End: end * ms, Worker: steps.Worker{PID: pid, Host: "here"}}
	}
	for want, stages := range map[string][]steps.Stage{
		"step 10-30 [schedule 10-12, execute_model 12-30 [outer 13-20 [inner 14-15]]]": {
			stage("inner", 2, 14, 15), stage("outer", 2, 13, 20),
		},
		"step 10-30 [schedule 10-12, execute_model 12-30 [rank0 13-20, rank1 14-15]]": {
			stage("rank0", 2, 13, 20), stage("rank1", 3, 14, 15),
		},
		"step 10-35 [schedule 10-12, execute_model 12-30, straggler 25-35]":      {stage("straggler", 2, 25, 35)},
		"step 10-30 [schedule 10-12 [lookup 10-11], execute_model 12-30]":        {stage("lookup", 1, 10, 11)},
		"step 10-30 [schedule 10-12, execute_model 12-30 [custom decode 13-20]]": {stage("decode", 2, 13, 20)},
	} {
		step := aStep()
		step.Stages = stages
		assert.Equal(t, want, outline(renderStep(t, step)))
	}
}

func TestAStepSaysWhatIsKnownOfItsBatch(t *testing.T) {
	for _, c := range []struct {
		shape           steps.Shape
		slow, notable   bool
		phase           string
		tokens, context any
	}{
		{steps.Shape{Requests: 2, Tokens: 2, DecodeContext: 50}, false, false, "decode", int64(2), int64(50)},
		{steps.Shape{Requests: 2, Tokens: 2, ContextUnknown: true}, true, true, "decode", int64(2), nil},
		{steps.Shape{Requests: 2, PrefillRequests: 1, Tokens: 9, PrefillContext: 8}, false, true, "mixed", int64(9), int64(8)},
		{steps.Shape{Requests: 1, PrefillRequests: 1, Tokens: event.Unknown, ContextUnknown: true}, false, true, "prefill", nil, nil},
	} {
		step := aStep()
		step.Shape, step.Verdict.Slow = c.shape, c.slow
		root := renderStep(t, step)
		assert.Equal(t, c.phase, root.Attrs["serving.step.phase"])
		assert.Equal(t, c.tokens, root.Attrs["serving.step.tokens"])
		assert.Equal(t, c.context, root.Attrs["serving.step.context_tokens"])
		for _, span := range append(root.Descendants(), root) {
			assert.Equal(t, c.notable, span.Attrs["serving.step.notable"], "a filter must keep or drop the whole trace")
		}
		assert.Equal(t, map[string]any{"service.name": "engine", "host.name": "here"}, root.Resource)
	}
}

func aRequest() *requests.Request {
	return &requests.Request{
		Identity: requests.Identity{ID: "a", Ref: ids.Ref{Trace: pcommon.TraceID{1}, Span: 100}},
		Timeline: requests.Timeline{
			Began: 10 * ms, Arrival: 10 * ms, Queued: 11 * ms, Scheduled: 120 * ms, FirstToken: 140 * ms,
			LastToken: 180 * ms, LastWork: 180 * ms, Released: 181 * ms, Responded: 182 * ms,
		},
		Counts: requests.Counts{InputTokens: 100, CachedTokens: event.Unknown, ReportedTokens: 5, Steps: 5},
		Ending: requests.Ending{Outcome: "completed"},
	}
}

func TestARequestHasItsPhasesAndFigures(t *testing.T) {
	root := renderRequest(t, aRequest())
	assert.Equal(t,
		"request 10-182 [ingress 10-11, queue 11-120, prefill 120-140, decode 140-180, egress 180-182]", outline(root))
	assert.Subset(t, root.Attrs, map[string]any{
		"serving.request.id":                    "a",
		"serving.request.bottleneck":            "queue",
		"serving.request.time.queue":            0.109,
		"serving.request.time_per_output_token": 0.01,
		"gen_ai.latency.time_in_model_prefill":  0.02,
		"gen_ai.latency.e2e":                    0.172,
		"gen_ai.usage.output_tokens":            int64(5),
	})
	assert.NotContains(t, root.Attrs, "gen_ai.usage.cache_read.input_tokens")
}

func TestARequestsOperationComesFromItsResponseID(t *testing.T) {
	for id, operation := range map[string]any{
		"chatcmpl-a": "chat", "resp_a": "chat", "cmpl-a": "text_completion", "embd-a": "embeddings",
		"generate-tokens-a": nil, "": nil,
	} {
		r := aRequest()
		r.ResponseID = id
		assert.Equal(t, operation, renderRequest(t, r).Attrs["gen_ai.operation.name"], id)
	}
}

func TestARequestWithAGapClaimsOnlyWhatWasRecorded(t *testing.T) {
	r := aRequest()
	r.Scheduled, r.Missed = 0, requests.Missed{Anything: true, Steps: true}
	root := renderRequest(t, r)
	assert.Equal(t, "request 10-182", outline(root))
	assert.Subset(t, root.Attrs, map[string]any{"serving.request.partial": true, "serving.request.time.unrecorded": 0.172})
	for _, key := range []string{"serving.request.bottleneck", "serving.request.steps", "gen_ai.latency.time_in_queue"} {
		assert.NotContains(t, root.Attrs, key)
	}
}

func TestAStallLiesInItsPhaseAndLinksToItsStepAndCulprit(t *testing.T) {
	r := aRequest()
	r.Subspans = []requests.Subspan{{
		Kind: requests.Stall, Start: 135 * ms, End: 170 * ms, Step: ids.Ref{Span: 7},
		Culprit: steps.RequestRef{Serial: 2, ID: "b", Ref: ids.Ref{Span: 8}},
	}}
	decode := renderRequest(t, r).Child("decode")
	require.Equal(t, "decode 140-180 [stall 140-170]", outline(decode))
	assert.Equal(t, []string{"0000000000000007", "0000000000000008"}, decode.Children[0].Links)
	assert.Equal(t, "b", decode.Children[0].Attrs["serving.request.blamed_id"])
}

func TestAServersOwnSpanGetsARequestUnderIt(t *testing.T) {
	r := &render.ServerRequest{
		Parent: ids.Ref{Trace: pcommon.TraceID{1}, Span: 7}, Start: 10 * ms, End: 50 * ms, Queue: event.Unknown,
		Phases: []requests.Phase{{Name: "prefill", Start: 10 * ms, End: 20 * ms}, {Name: "decode", Start: 20 * ms, End: 50 * ms}},
	}
	root := rendered(t, func(o *render.Output) { o.ServerRequest(r) }).Named("request")[0]
	assert.Equal(t, "request 10-50 [prefill 10-20, decode 20-50]", outline(root))
	assert.Equal(t, "0000000000000007", root.Parent)
	assert.Equal(t, "decode", root.Attrs["serving.request.bottleneck"])
	assert.NotContains(t, root.Attrs, "gen_ai.latency.time_in_queue")
}

func TestAProfiledStepIsLaidOutAroundItsEvent(t *testing.T) {
	profile := event.Profile{ScheduleStart: -2 * ms, ExecuteEnd: 10 * ms, SampleStart: 10 * ms, SampleEnd: 12 * ms}
	e := &event.Event{End: 100 * ms, Process: scheduler, Details: &event.Details{Profile: profile}}
	root := rendered(t, func(o *render.Output) { o.ProfiledStep(aStep().Ref, e) }).Named("step")[0]
	assert.Equal(t, "step 98-112 [schedule 98-100, execute_model 100-110, sample 110-112]", outline(root))
}
