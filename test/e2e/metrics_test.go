//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var gauges = []string{"serving_waiting_requests", "serving_running_requests", "serving_kv_cache_usage_ratio"}

// startWithMetrics starts a back end and a Prometheus for a collector, which it leaves to the caller to start.
func startWithMetrics(t *testing.T, profDir, config string) (*rig.Collector, *rig.Prometheus, *testkit.Sink) {
	t.Helper()
	sink, address := new(testkit.Sink), testkit.FreeAddress(t)
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, sink)
	collector := rig.NewCollector(t, profDir, address, config, "metrics.yaml")
	collector.Command = append(collector.Command, "--set", "connectors::span_metrics::metrics_flush_interval=1s")
	return collector, rig.StartPrometheus(t, collector, 500*time.Millisecond), sink
}

func TestMetricsCountTheSpansThatThinningDrops(t *testing.T) {
	dir := testkit.Copy(t, "serve-preempt")
	testkit.WriteInto(t, dir+"/parallel", testkit.Load(t, "serve-dp")...)
	collector, prometheus, sink := startWithMetrics(t, dir, "sidecar.yaml")
	collector.Environment = append(collector.Environment, "STEPS=none")
	collector.Start(t)
	spans := rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), dir)
	prometheus.RequireTotals(t, spans)
	assert.Empty(t, sink.Spans().Named(semconv.Step))
	assert.Len(t, sink.Spans().Named(semconv.Request), len(spans.Named(semconv.Request)))

	// Both engines are idle by now, although their last steps had requests.
	for _, gauge := range gauges {
		assert.Zero(t, prometheus.Sum(t, gauge), gauge)
		assert.Zero(t, prometheus.Sum(t, gauge+`{serving_dp_rank="1"}`), gauge)
	}

	series, err := prometheus.Query(`{__name__=~"gen_ai_.*|serving_.*"}`)
	require.NoError(t, err)
	require.NotEmpty(t, series)
	for _, sample := range series {
		require.Equal(t, "vllm", sample.Labels["gen_ai_provider_name"])
		if strings.HasPrefix(sample.Labels["__name__"], "serving_tenant_") {
			continue // Their number has a limit.
		}
		for label := range sample.Labels {
			require.Contains(t, []string{
				"__name__", "job", "exported_job", "instance", "le", "service_name", "host_name", "gen_ai_provider_name",
				"span_name", "serving_request_outcome", "serving_step_phase", "serving_dp_rank",
				"serving_step_slow", "serving_request_bottleneck", "part",
			}, label, "a label that may be unbounded")
		}
	}
	assert.NotRegexp(t, `\t(warn|error)\t`, collector.Log())
}

func TestEachRanksExpertTokensAreCounted(t *testing.T) {
	dir := testkit.Prof(t, "mindie-experts-dynamic")
	collector, prometheus, _ := startWithMetrics(t, dir, "sidecar.yaml")
	collector.Start(t)
	var want float64
	for _, span := range rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), dir).Named(semconv.ExpertLoad) {
		if isOpening := span.Start == span.End; span.Number(semconv.Rank) == 1 && !isOpening {
			want += span.Number(semconv.ExpertTokens)
		}
	}
	require.Positive(t, want)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Equal(t, want, prometheus.Sum(t, `serving_expert_tokens_total{serving_rank="1"}`))
	}, time.Minute, time.Second)
}

func TestADisaggregatedRecordingCountsEachRequestOnce(t *testing.T) {
	dir := testkit.Prof(t, "mindie-pd")
	collector, prometheus, _ := startWithMetrics(t, dir, "sidecar.yaml")
	collector.Start(t)
	spans := rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), dir)
	prometheus.RequireTotals(t, spans)

	traces := map[string]bool{}
	for _, span := range spans.Named(semconv.Request) {
		traces[span.Trace] = true
	}
	require.Greater(t, len(spans.Named(semconv.Request)), len(traces))
	for _, count := range []string{"serving_requests_total", "gen_ai_server_time_to_first_token_seconds_count"} {
		assert.Equal(t, float64(len(traces)), prometheus.Sum(t, count), count)
	}
}

// The gateway passes finished spans on, so the test can choose their attributes.
func TestADisaggregatedRequestCountsOnce(t *testing.T) {
	collector, prometheus, _ := startWithMetrics(t, "", "gateway/gateway.yaml")
	collector.Start(t).AwaitStatus(t, rig.OK)

	// Each span has all figures, and a value by which it can be told in a sum.
	const whole, prefill, decode, stopped = 1.0, 10.0, 100.0, 1000.0
	traces := ptrace.NewTraces()
	for value, attrs := range map[float64]map[string]any{
		whole:   {semconv.Outcome: semconv.Completed},
		prefill: {semconv.Outcome: semconv.Completed, semconv.Role: "prefill"},
		decode:  {semconv.Outcome: semconv.Completed, semconv.Role: "decode"},
		stopped: {semconv.Outcome: semconv.Stopped},
	} {
		for _, figure := range []string{
			semconv.EndToEnd, semconv.TimeToFirstToken, semconv.TimePerOutputToken, semconv.TimeInQueue, semconv.TimeInPrefill, semconv.TimeInDecode,
		} {
			attrs[figure] = value
		}
		rs := traces.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr(semconv.ServiceName, "mindie")
		rs.Resource().Attributes().PutStr(semconv.HostName, fmt.Sprint("host-", value))
		span := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName(semconv.Request)
		require.NoError(t, span.Attributes().FromRaw(attrs))
	}
	send(t, collector, traces)

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for query, want := range map[string]float64{
			"serving_requests_total":                          3,
			"gen_ai_server_request_duration_seconds_sum":      whole + decode + stopped,
			"gen_ai_server_time_to_first_token_seconds_sum":   whole + prefill + stopped,
			"gen_ai_server_time_per_output_token_seconds_sum": whole + decode + stopped,
			"serving_request_queue_time_seconds_sum":          whole + prefill + stopped,
			"serving_request_prefill_time_seconds_sum":        whole + prefill + stopped,
			"serving_request_decode_time_seconds_sum":         whole + decode + stopped,
		} {
			assert.Equal(t, want, prometheus.Sum(t, query), query)
		}
	}, rig.Patience, rig.Tick)
}

func send(t *testing.T, gateway *rig.Collector, traces ptrace.Traces) {
	t.Helper()
	connection, err := grpc.NewClient(gateway.OTLP, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer connection.Close()
	_, err = ptraceotlp.NewGRPCClient(connection).Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(traces))
	require.NoError(t, err)
}

// ofProcess returns spans of one name, with vLLM's mark of the process in their resource.
func ofProcess(t *testing.T, pid int64, name string, spans ...map[string]any) ptrace.Traces {
	t.Helper()
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	require.NoError(t, rs.Resource().Attributes().FromRaw(map[string]any{
		semconv.ServiceName: "vllm", semconv.HostName: "pod", "vllm.process_id": pid,
	}))
	list := rs.ScopeSpans().AppendEmpty().Spans()
	for _, attrs := range spans {
		span := list.AppendEmpty()
		span.SetName(name)
		require.NoError(t, span.Attributes().FromRaw(attrs))
	}
	return traces
}

func TestTheCountsOfSeveralAPIServersAddUp(t *testing.T) {
	collector, prometheus, _ := startWithMetrics(t, "", "gateway/gateway.yaml")
	collector.Start(t).AwaitStatus(t, rig.OK)
	request := map[string]any{semconv.Outcome: semconv.Completed, semconv.TimeToFirstToken: 1.0}
	for i, pid := range []int64{1, 2, 1} {
		send(t, collector, ofProcess(t, pid, semconv.Request, request, request))
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for _, count := range []string{
				"serving_requests_total", "gen_ai_server_time_to_first_token_seconds_count", "serving_span_duration_seconds_count",
			} {
				assert.Equal(t, float64(2*(i+1)), prometheus.Sum(t, count), count)
			}
		}, rig.Patience, rig.Tick)
	}
}

func TestTheGaugesFollowTheLastStepAndFallToZero(t *testing.T) {
	collector, prometheus, _ := startWithMetrics(t, "", "gateway/gateway.yaml")
	collector.Start(t).AwaitStatus(t, rig.OK)
	busy := map[string]any{semconv.StepPhase: "decode", semconv.StepWaiting: 1, semconv.StepRunning: 1, semconv.StepCacheUsage: 1.0}
	last := maps.Clone(busy)
	last[semconv.StepThenIdle] = true
	for i, steps := range [][]map[string]any{{busy, last}, {last, busy}, {last}, {busy}} {
		send(t, collector, ofProcess(t, 1, semconv.Step, steps...))
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for _, gauge := range gauges {
				assert.Equal(t, float64(i%2), prometheus.Sum(t, gauge), gauge)
			}
		}, rig.Patience, rig.Tick)
	}
}
