package rig

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

var requestHistograms = []struct {
	name, attribute string
	// notFrom is the half of a disaggregated request that is left out.
	notFrom      string
	answeredOnly bool
}{
	{"gen_ai_server_request_duration_seconds", semconv.EndToEnd, "prefill", false},
	{"gen_ai_server_time_to_first_token_seconds", semconv.TimeToFirstToken, "decode", true},
	{"gen_ai_server_time_per_output_token_seconds", semconv.TimePerOutputToken, "prefill", true},
	{"serving_request_queue_time_seconds", semconv.TimeInQueue, "decode", false},
	{"serving_request_prefill_time_seconds", semconv.TimeInPrefill, "decode", false},
	{"serving_request_decode_time_seconds", semconv.TimeInDecode, "prefill", false},
}

// totals maps a selector to the sum that its series must have.
type totals map[string]float64

func (t totals) observe(histogram, labels string, value float64) {
	t[histogram+"_count"+labels]++
	t[histogram+"_sum"+labels] += value
}

func (t totals) addRequest(span *testkit.Span) {
	outcome, _ := span.Attrs[semconv.Outcome].(string)
	answered := outcome == semconv.Completed || outcome == semconv.Stopped
	for _, h := range requestHistograms {
		_, known := span.Attrs[h.attribute]
		if h.attribute == semconv.TimeToFirstToken && span.Resource[semconv.Engine] == "vllm" {
			h.notFrom = semconv.Prefill
		}
		if known && span.Attrs[semconv.Role] != h.notFrom && (answered || !h.answeredOnly) {
			t.observe(h.name, "", span.Number(h.attribute))
		}
	}
	if span.Attrs[semconv.Role] != "prefill" {
		t[fmt.Sprintf("serving_requests_total{serving_request_outcome=%q}", outcome)]++
	}
	for _, part := range semconv.BudgetParts {
		if seconds := span.Number(semconv.BudgetPrefix + part); seconds > 0 {
			t[fmt.Sprintf("serving_request_time_seconds_total{part=%q}", part)] += seconds
		}
	}
	t["serving_preemptions_total"] += span.Number(semconv.Preemptions)
}

// RequireTotals waits until every counter, and every histogram's count and sum,
// is what docs/metrics.md says that the spans give.
func (p *Prometheus) RequireTotals(t testing.TB, spans testkit.Spans) {
	t.Helper()
	want := totals{}
	for _, span := range spans {
		phase, _ := span.Attrs[semconv.StepPhase].(string)
		want.observe("serving_span_duration_seconds", fmt.Sprintf("{span_name=%q,serving_step_phase=%q}", span.Name, phase), span.Seconds())
		switch span.Name {
		case semconv.Request:
			want.addRequest(span)
		case semconv.Step:
			labels := fmt.Sprintf("{serving_step_phase=%q}", phase)
			want.observe("serving_step_requests", labels, span.Number(semconv.StepRequests))
			want.observe("serving_step_tokens", labels, span.Number(semconv.StepTokens))
		}
	}
	require.NotEmpty(t, want)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for selector, total := range want {
			require.InDelta(t, total, p.Sum(t, selector), 1e-6, selector)
		}
	}, Patience, 5*Tick)
}
