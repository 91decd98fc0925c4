package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func member(id string, turn, scheduled, prompt, computed int) testkit.Member {
	return testkit.Member{ID: id, Turn: turn, Scheduled: scheduled, Prompt: prompt, Computed: computed}
}

func TestPhasesAndFiguresOfOneRequest(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "cmpl-x-0", "cmpl-x-0", 3)
	request := only(t, deriveRows(t, v.Processes()...).Named("request"))

	assert.Equal(t, []string{"ingress", "queue", "prefill", "decode", "egress"}, request.Phases().Names())
	assert.Equal(t, "cmpl-x", request.Attrs[semconv.ResponseID])
	assert.Equal(t, "completed", request.Attrs[semconv.Outcome])
	for key, want := range map[string]float64{
		semconv.TimeInQueue: 0.003, semconv.TimeInPrefill: 0.010, semconv.TimeInDecode: 0.020, semconv.TimeToFirstToken: 0.016,
		semconv.FirstTokenDelay: 0.001,
		semconv.EndToEnd:        0.0371, semconv.TimePerOutputToken: 0.010, semconv.InputTokens: 8, semconv.OutputTokens: 3, semconv.Steps: 3,
	} {
		assert.InDelta(t, want, request.Attrs[key], 1e-8, key)
	}
}

func TestAOneTokenRequestHasNoDecode(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 1)
	request := only(t, deriveRows(t, v.Processes()...).Named("request"))
	assert.Equal(t, []string{"ingress", "queue", "prefill", "egress"}, request.Phases().Names())
	assert.NotContains(t, request.Attrs, semconv.TimePerOutputToken)
}

func TestSuffixedIDsOfNewerEngines(t *testing.T) {
	for _, test := range []struct{ front, engine, response string }{
		{"cmpl-0123456789abcdef-0", "cmpl-0123456789abcdef-0-89abcdef", "cmpl-0123456789abcdef"},
		{"chatcmpl-mine-deadbeef", "chatcmpl-mine-deadbeef-89abcdef", "chatcmpl-mine-deadbeef"},
		{"chatcmpl-mine-deadbeef", "chatcmpl-mine-deadbeef", "chatcmpl-mine-deadbeef"},
		{"chatcmpl-x", "1_chatcmpl-x-00000000", "chatcmpl-x"},
	} {
		v := testkit.NewVLLM()
		v.Serve(0, test.front, test.engine, 2)
		request := only(t, deriveRows(t, v.Processes()...).Named("request"))
		assert.Equal(t, test.engine, request.Attrs[semconv.RequestID])
		assert.Equal(t, test.response, request.Attrs[semconv.ResponseID])
		assert.Equal(t, testkit.At(0), request.Start)
		assert.NotContains(t, request.Attrs, semconv.Partial)
	}
}

func TestConcurrentCallsWithOneIDKeepTheirOwnArrivals(t *testing.T) {
	v := testkit.NewVLLM()
	v.Arrive(0, "chatcmpl-x")
	v.Arrive(1, "chatcmpl-x")
	v.Queue(2, "chatcmpl-x-00000001", 1)
	v.Queue(3, "chatcmpl-x-00000002", 2)
	spans := deriveRows(t, v.Processes()...)
	assert.Len(t, spans.Named("request"), 2)
	assert.Equal(t, testkit.At(0), only(t, spans.Requests("chatcmpl-x-00000001")).Start)
	assert.Equal(t, testkit.At(1), only(t, spans.Requests("chatcmpl-x-00000002")).Start)
}

func TestARetryDoesNotInheritARejectedArrival(t *testing.T) {
	v := testkit.NewVLLM()
	v.Arrive(0, "a")
	v.Serve(300, "a", "a", 2)
	requests := deriveRows(t, v.Processes()...).Requests("a")
	require.Len(t, requests, 2)
	assert.Equal(t, "unfinished", requests[0].Attrs[semconv.Outcome])
	assert.InDelta(t, 0.016, requests[1].Attrs[semconv.TimeToFirstToken], 1e-8)
}

func TestWhichRequestsShareATrace(t *testing.T) {
	choices := deriveRows(t, testkit.Load(t, "serve-preempt")...)
	first := only(t, choices.Requests("0_cmpl-n3-0"))
	assert.Equal(t, first.Trace, only(t, choices.Requests("1_cmpl-n3-0")).Trace)
	assert.Equal(t, first.Trace, only(t, choices.Requests("2_cmpl-n3-0")).Trace)

	for id, shared := range map[string]bool{"test": false, "0": false, "cmpl-0123456789abcdef-0": true, "123e4567-e89b-12d3-a456-426614174000": true} {
		v := testkit.NewVLLM()
		v.Serve(v.Serve(0, id, id, 2)+5, id, id, 2)
		uses := deriveRows(t, v.Processes()...).Requests(id)
		require.Len(t, uses, 2)
		assert.Equal(t, shared, uses[0].Trace == uses[1].Trace, id)
		assert.Equal(t, "completed", uses[1].Attrs[semconv.Outcome])
	}
}

func TestALongPrefillKeepsItsLongestChunks(t *testing.T) {
	v := testkit.NewVLLM()
	v.Arrive(0, "a")
	v.Queue(1, "a", 1)
	v.Admit(2.5, 1, 0, "a")
	at := 2.0
	for chunk := range 300 {
		end := at + 2 + float64(chunk%100)
		v.Step(at, end, member("a", chunk, 10, 3000, 10*chunk))
		at = end
	}
	v.Complete(at, "a")
	request := only(t, deriveRows(t, v.Processes()...).Named("request"))

	chunks := request.Child("prefill").Children
	assert.EqualValues(t, 300-len(chunks), request.Attrs[semconv.OmittedSpans])
	assert.EqualValues(t, 300, request.Attrs[semconv.Steps])
	for _, chunk := range chunks {
		assert.Greater(t, chunk.Seconds(), 0.070)
	}
}

func TestAPreemptionDuringPrefillLiesUnderPrefill(t *testing.T) {
	v := testkit.NewVLLM()
	v.Arrive(0, "a")
	v.Queue(1, "a", 1)
	v.Admit(2.5, 1, 0, "a")
	v.Step(2, 10, member("a", 0, 4, 8, 0))
	v.Preempt(11, "a")
	v.Admit(5000.5, 1, 0, "a")
	v.Step(5000, 5010, member("a", 1, 8, 8, 0))
	v.Complete(5010, "a")
	request := only(t, deriveRows(t, v.Processes()...).Named("request"))

	assert.Equal(t, []string{"prefill_step", "preempted", "prefill_step"}, request.Child("prefill").Children.Names())
	assert.InDelta(t, 5.011, request.Attrs[semconv.TimeToFirstToken], 1e-8)
	assert.NotContains(t, request.Attrs, semconv.Partial)
}

func TestASlowFrontEndDoesNotMakeARequestStopped(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "warm", "warm", 2)
	v.Serve(100, "a", "a", 2)
	for i, r := range v.Front.Rows {
		if r.End > testkit.At(120) {
			v.Front.Rows[i].Start, v.Front.Rows[i].End = r.Start+8e9, r.End+8e9
		}
	}
	request := only(t, deriveRows(t, v.Processes()...).Requests("a"))
	assert.Equal(t, "completed", request.Attrs[semconv.Outcome])
	assert.Greater(t, request.Child("egress").Seconds(), 8.0)
}

func TestWithoutTheFrontEndTheOutcomeIsNotGuessed(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "cmpl-x-0", "cmpl-x-0", 3)
	request := only(t, deriveRows(t, v.Engine).Named("request"))
	assert.NotContains(t, request.Attrs, semconv.Outcome)
	assert.NotContains(t, request.Attrs, semconv.TimeToFirstToken)
	assert.InDelta(t, 0.020, request.Attrs[semconv.TimeInDecode], 1e-8)
}

func TestAHoleLeavesOutWhatItWouldFalsify(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 50)
	cut := func(from, to float64) *testkit.Span {
		hole := func(r testkit.Row) bool { return r.End > testkit.At(from) && r.End < testkit.At(to) }
		request := only(t, deriveRows(t, v.Front.Without(hole), v.Engine.Without(hole)).Named("request"))
		assert.Equal(t, true, request.Attrs[semconv.Partial])
		assert.NotContains(t, request.Attrs, semconv.Steps)
		assert.EqualValues(t, 50, request.Attrs[semconv.OutputTokens])
		return request
	}

	inDecode := cut(100, 300)
	assert.InDelta(t, 0.016, inDecode.Attrs[semconv.TimeToFirstToken], 1e-8)
	assert.InDelta(t, 0.490, inDecode.Attrs[semconv.TimeInDecode], 1e-8)

	for _, from := range []float64{-1, 1, 3, 7} {
		overFirstToken := cut(from, 300)
		for _, key := range []string{semconv.TimeToFirstToken, semconv.TimeInPrefill, semconv.TimeInDecode, semconv.TimePerOutputToken} {
			assert.NotContains(t, overFirstToken.Attrs, key, from)
		}
	}
}

// Whichever row is lost, each figure is either right or left out.
func TestOneLostRowFalsifiesNothing(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(v.Serve(0, "warm", "warm", 2)+10, "a", "a", 4)
	whole := only(t, deriveRows(t, v.Processes()...).Requests("a"))
	for file, p := range v.Processes() {
		for i, r := range p.Rows {
			t.Run(fmt.Sprint(r.Name, i), func(t *testing.T) {
				processes := v.Processes()
				processes[file] = p.Without(func(testkit.Row) bool { return false })
				processes[file].Rows[i].Text = strings.TrimSuffix(r.Text, "}")
				request := only(t, deriveRows(t, processes...).Requests("a"))
				for key, got := range request.Attrs {
					if _, isNumber := got.(float64); isNumber && strings.HasPrefix(key, "gen_ai") {
						// The second arrival row stands in for the first.
						assert.InDelta(t, whole.Attrs[key], got, 0.0001, key)
					} else if !isNumber && key != semconv.Partial && key != semconv.Bottleneck {
						assert.Equal(t, whole.Attrs[key], got, key)
					}
				}
			})
		}
	}
}

func TestSpeculationGivesTheRangeOfOutputTokens(t *testing.T) {
	v := testkit.NewVLLM()
	v.Arrive(0, "a")
	v.Queue(1, "a", 1)
	v.Admit(2.5, 1, 0, "a")
	v.Step(2, 10, member("a", 0, 8, 8, 0))
	v.Step(10, 20, member("a", 1, 4, 8, 8))
	v.Step(20, 30, member("a", 2, 4, 8, 10))
	v.Complete(30, "a")
	spans := deriveRows(t, v.Processes()...)
	request := only(t, spans.Named("request"))
	assert.EqualValues(t, 4, request.Attrs[semconv.OutputTokens])
	assert.EqualValues(t, 7, request.Attrs[semconv.MaxOutputTokens])
	assert.Equal(t, "decode", spans.Named("step")[2].Attrs[semconv.StepPhase])
}
