package serverspan

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// oneSecond returns a server's span that begins after one second and lasts for one.
func oneSecond(t *testing.T, name string, changes map[string]any) ptrace.Traces {
	attrs := map[string]any{
		semconv.TimeInQueue: 0.1, semconv.TimeInPrefill: 0.2, semconv.TimeInDecode: 0.6,
		semconv.TimeToFirstToken: 0.3, "gen_ai.usage.output_tokens": 7,
	}
	maps.Copy(attrs, changes)
	traces := ptrace.NewTraces()
	s := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	s.SetName(name)
	s.SetSpanID([8]byte{7: 1})
	s.SetStartTimestamp(1e9)
	s.SetEndTimestamp(2e9)
	require.NoError(t, s.Attributes().FromRaw(attrs))
	return traces
}

func TestHowARequestEndedAndWhichFiguresItKeeps(t *testing.T) {
	type attrs = map[string]any
	for name, test := range map[string]struct {
		span        string
		given, want attrs
	}{
		"no id, newer names": {"llm_request", nil, attrs{
			semconv.Outcome: "completed", semconv.RequestID: "0000000000000001", "gen_ai.usage.output_tokens": int64(7),
		}},
		"never ran": {
			"llm_request",
			attrs{semconv.TimeInQueue: -864e3, semconv.TimeInPrefill: 864e3, "gen_ai.usage.output_tokens": 0},
			attrs{semconv.Outcome: "aborted", semconv.ErrorType: "error", semconv.TimeInQueue: nil, semconv.TimeToFirstToken: nil},
		},
		"uptime":  {"llm_request", attrs{semconv.TimeInPrefill: 864e3}, attrs{semconv.TimeInPrefill: nil, semconv.TimeInDecode: 0.6}},
		"failed":  {"llm_request", attrs{semconv.ErrorType: "timeout"}, attrs{semconv.Outcome: "aborted", semconv.ErrorType: "timeout"}},
		"aborted": {"llm_request", attrs{"gen_ai.response.finish_reasons": []any{"abort"}}, attrs{semconv.Outcome: "aborted"}},
		"role":    {"llm_request", attrs{semconv.Role: "decode"}, attrs{semconv.Role: "decode"}},
		"SGLang": {
			" Req a",
			attrs{"rid": "a", semconv.TimeInQueue: nil, "gen_ai.response.finish_reasons": `["length"]`},
			attrs{semconv.Outcome: "completed", semconv.TimeInPrefill: nil, semconv.EndToEnd: 1.0},
		},
	} {
		m, out := NewMatcher(true), ptrace.NewTraces()
		m.Annotate(oneSecond(t, test.span, test.given))
		m.Settle(out, func(time.Time, int64) bool { return true })
		request := out.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
		for key, want := range test.want {
			assert.Equal(t, want, request.Attributes().AsRaw()[key], "%s: %s", name, key)
		}
		assert.Equal(t, test.want[semconv.ErrorType] != nil, request.Status().Code() == ptrace.StatusCodeError, name)
	}
}

func TestASpanWithoutAnIDPairsByItsArrival(t *testing.T) {
	for began, parent := range map[int64]uint64{0.99e9: 1, 1.5e9: 0} {
		m := NewMatcher(true)
		m.Annotate(oneSecond(t, "llm_request", nil))
		r := &requests.Request{Identity: requests.Identity{ID: "a"}, Timeline: requests.Timeline{Began: began}}
		m.Opened(r)
		assert.Equal(t, parent, r.ParentSpan)
	}
}
