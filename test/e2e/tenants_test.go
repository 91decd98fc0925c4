//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestTenantsHaveSeriesUpToALimit(t *testing.T) {
	collector, prometheus, _ := startWithMetrics(t, "", "gateway/gateway.yaml")
	collector.Start(t).AwaitStatus(t, rig.OK)
	request := func(tenant string) map[string]any {
		return map[string]any{
			semconv.Outcome: semconv.Completed, semconv.RequestModel: "lora", semconv.Tenant: tenant,
			semconv.TimeToFirstToken: 2.0,
		}
	}
	var flood []map[string]any
	for i := range 1000 {
		flood = append(flood, request(fmt.Sprint("tenant-", i)))
	}
	for _, requests := range [][]map[string]any{{request("acme")}, flood, {request("acme")}} {
		send(t, collector, ofProcess(t, 1, semconv.Request, requests...))
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for query, want := range map[string]float64{
			`serving_tenant_time_to_first_token_seconds_sum{gen_ai_request_model="lora",serving_request_tenant="acme"}`: 4,

			"count(serving_tenant_time_to_first_token_seconds_count)": 400,
			"gen_ai_server_time_to_first_token_seconds_count":         1002,
		} {
			assert.Equal(t, want, prometheus.Sum(t, query), query)
		}
	}, rig.Patience, rig.Tick)
}

func TestASlowSpanAfterManyOthersHasAnExemplar(t *testing.T) {
	collector, prometheus, _ := startWithMetrics(t, "", "gateway/gateway.yaml")
	collector.Command = append(collector.Command, "--set", "connectors::span_metrics::metrics_flush_interval=3s")
	collector.Start(t).AwaitStatus(t, rig.OK)
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, 2.0, prometheus.Sum(t, "up")) }, rig.Patience, rig.Tick)
	for name, c := range map[string]struct {
		before int
		slow   map[string]any
	}{
		semconv.ExecuteModel: {3000, map[string]any{semconv.StepSlow: true}},
		semconv.Request:      {3000, map[string]any{semconv.Bottleneck: semconv.Queue}},
		semconv.Decode:       {900, nil},
	} {
		traces := ofProcess(t, 1, name, append(make([]map[string]any, c.before), c.slow)...)
		spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		for _, span := range spans.All() {
			span.SetTraceID(pcommon.TraceID{1})
			span.SetEndTimestamp(pcommon.Timestamp(time.Millisecond))
		}
		slowTrace := pcommon.TraceID{2}
		spans.At(c.before).SetTraceID(slowTrace)
		spans.At(c.before).SetEndTimestamp(pcommon.Timestamp(9 * time.Second))
		send(t, collector, traces)

		type exemplar struct{ Labels map[string]string }
		type series struct{ Exemplars []exemplar }
		isSlow := func(e exemplar) bool { return e.Labels["trace_id"] == slowTrace.String() }
		query := url.Values{"query": {fmt.Sprintf("serving_span_duration_seconds_bucket{span_name=%q}", name)}}
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var found []series
			require.NoError(t, prometheus.Get("query_exemplars", query, &found))
			assert.True(t, slices.ContainsFunc(found, func(s series) bool { return slices.ContainsFunc(s.Exemplars, isSlow) }))
		}, rig.Patience, rig.Tick, name)
	}
}
