package servingtraceexporter

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/delivery"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/metadatatest"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

// fixture is an exporter and the collector's own otlp receiver behind it.
type fixture struct {
	t         *testing.T
	config    *Config
	server    map[string]any
	host      *testkit.Host
	telemetry *componenttest.Telemetry
	sink      testkit.Sink
	// judge, if set, sees each request first and can fail it.
	judge func(context.Context, ptrace.Traces) error
}

func forBothProtocols(t *testing.T, test func(*testing.T, *fixture)) {
	for _, protocol := range []string{ProtocolGRPC, ProtocolHTTP} {
		t.Run(protocol, func(t *testing.T) {
			address := testkit.FreeAddress(t)
			f := &fixture{
				t: t, config: createDefaultConfig().(*Config), server: map[string]any{"endpoint": address},
				host: testkit.NewHost(), telemetry: componenttest.NewTelemetry(),
			}
			f.config.Endpoint, f.config.Protocol = "http://"+address, protocol
			f.config.Retry.InitialInterval, f.config.Retry.MaxInterval = time.Millisecond, 10*time.Millisecond
			test(t, f)
		})
	}
}

func (f *fixture) listen() {
	next, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
		if f.judge != nil {
			if err := f.judge(ctx, traces); err != nil {
				return err
			}
		}
		return f.sink.ConsumeTraces(ctx, traces)
	})
	require.NoError(f.t, err)
	testkit.StartOTLP(f.t, strings.TrimSuffix(f.config.Protocol, "/protobuf"), f.server, next)
}

func (f *fixture) start() exporter.Traces {
	e, err := createTraces(f.t.Context(), metadatatest.NewSettings(f.telemetry), f.config)
	require.NoError(f.t, err)
	require.NoError(f.t, e.Start(f.t.Context(), f.host))
	f.t.Cleanup(func() { require.NoError(f.t, e.Shutdown(context.Background())) })
	return e
}

// sendBriefly gives up retrying after a moment.
func (f *fixture) sendBriefly(traces ptrace.Traces) error {
	ctx, cancel := context.WithTimeout(f.t.Context(), 500*time.Millisecond)
	defer cancel()
	return f.start().ConsumeTraces(ctx, traces)
}

// delivered counts the spans that arrived, without the probes.
func (f *fixture) delivered() int {
	return f.sink.Count() - len(f.sink.Spans().Named(delivery.ProbeName))
}

func numbered(count, padding int) ptrace.Traces {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range count {
		span := spans.AppendEmpty()
		span.SetName(fmt.Sprint("span ", i))
		span.Attributes().PutStr("padding", strings.Repeat("x", padding))
	}
	traces.MarkReadOnly()
	return traces
}

func holds(traces ptrace.Traces, name string) bool {
	var sink testkit.Sink
	_ = sink.ConsumeTraces(context.Background(), traces)
	return len(sink.Spans().Named(name)) > 0
}

func TestARecordingArrivesWhole(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.listen()
		_, err := offline.NewJob(testkit.Prof(t, "serve-preempt")).Run(t.Context(), f.start().ConsumeTraces)
		require.NoError(t, err)
		testkit.CheckRecording(t, "serve-preempt", f.sink.Spans())
	})
}

func TestThinningLeavesNoDanglingLinks(t *testing.T) {
	for steps, phases := range map[stepfilter.Steps][]any{stepfilter.Notable: {"prefill", "mixed"}, stepfilter.None: {}} {
		forBothProtocols(t, func(t *testing.T, f *fixture) {
			f.config.Steps = steps
			f.listen()
			e := f.start()
			_, err := offline.NewJob(testkit.Prof(t, "serve-ids")).Run(t.Context(), e.ConsumeTraces)
			require.NoError(t, err)
			require.NoError(t, e.ConsumeTraces(t.Context(), numbered(1, 0)))

			spans := f.sink.Spans()
			assert.Len(t, spans.Named("request"), 10)
			assert.Len(t, spans.Named("span 0"), 1)
			assert.Len(t, spans.Named("forward"), len(spans.Named("step")))
			ids, seen := map[string]bool{}, map[any]bool{}
			for _, step := range spans.Named("step") {
				ids[step.ID], seen[step.Attrs["serving.step.phase"]] = true, true
			}
			assert.ElementsMatch(t, phases, slices.Collect(maps.Keys(seen)))
			for _, chunk := range spans.Named("prefill_step") {
				assert.Equal(t, steps == stepfilter.Notable, len(chunk.Links) == 1 && ids[chunk.Links[0]])
				assert.Equal(t, steps == stepfilter.None, len(chunk.Links) == 0)
			}
		})
	}
}

func TestTLSAndHeaders(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // Only for its certificate, which names 127.0.0.1.
	borrowed.Close()
	key, err := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw}))

	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.server["tls"] = map[string]any{"cert_pem": certificate, "key_pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))}
		f.server["include_metadata"] = true
		f.judge = func(ctx context.Context, _ ptrace.Traces) error {
			assert.Equal(t, []string{"secret"}, client.FromContext(ctx).Metadata.Get("x-token"))
			return nil
		}
		f.listen()
		f.config.Endpoint = strings.Replace(f.config.Endpoint, "http:", "https:", 1)
		f.config.Headers.Set("x-token", "secret")
		require.Error(t, f.sendBriefly(numbered(1, 0)), "the certificate is not trusted yet")
		f.config.TLS.CAPem = configopaque.String(certificate)
		require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(1, 0)))
		assert.Equal(t, 1, f.sink.Count())
	})
}

func TestLargeOutputIsSplitInOrder(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.judge = func(_ context.Context, traces ptrace.Traces) error {
			assert.Less(t, new(ptrace.ProtoMarshaler).TracesSize(traces), 4<<20)
			return nil
		}
		f.listen()
		require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(100, 100<<10)))
		spans := f.sink.Spans()
		require.Len(t, spans.Names(), 100)
		for i, span := range spans {
			assert.Equal(t, fmt.Sprint("span ", i), span.Name)
		}
	})
}

func TestFaultsAreWaitedOutAndRepeatNothing(t *testing.T) {
	faults := []codes.Code{codes.Unavailable, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented, codes.Internal, codes.ResourceExhausted}
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		var requests atomic.Int64
		f.judge = func(context.Context, ptrace.Traces) error {
			// The first part is taken; the second meets every fault in turn.
			if n := int(requests.Add(1)) - 2; n >= 0 && n < len(faults) {
				return status.Error(faults[n], "no")
			}
			return nil
		}
		f.listen()
		require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(100, 100<<10)))
		assert.Equal(t, 100, f.sink.Count())
		assert.Equal(t, []componentstatus.Status{componentstatus.StatusRecoverableError, componentstatus.StatusOK}, slices.Compact(f.host.Statuses()))
	})
}

func TestAnAbsentBackEndIsNoSuccess(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		err := f.sendBriefly(numbered(1, 0))
		require.Error(t, err)
		assert.False(t, consumererror.IsPermanent(err))
	})
}

func TestRejectedSpansAreNarrowedDownAndCounted(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.judge = func(_ context.Context, traces ptrace.Traces) error {
			if holds(traces, "span 0") || holds(traces, "span 77") {
				return status.Error(codes.InvalidArgument, "bad span")
			}
			return nil
		}
		f.listen()
		e := f.start()
		require.NoError(t, e.ConsumeTraces(t.Context(), numbered(100, 0)))
		require.NoError(t, e.ConsumeTraces(t.Context(), numbered(1, 0)))
		assert.Equal(t, 98, f.delivered())
		rejected, err := f.telemetry.GetMetric("otelcol_serving_trace_spans_rejected")
		require.NoError(t, err)
		assert.EqualValues(t, 3, rejected.Data.(metricdata.Sum[int64]).DataPoints[0].Value)
	})
}

func TestALongRunOfRejectedSpansDoesNotBlockTheRest(t *testing.T) {
	const bad = 300
	for _, good := range []int{0, 20} {
		forBothProtocols(t, func(t *testing.T, f *fixture) {
			f.judge = func(_ context.Context, traces ptrace.Traces) error {
				var number int
				first := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
				if _, err := fmt.Sscanf(first.Name(), "span %d", &number); err == nil && number < bad {
					return status.Error(codes.InvalidArgument, "too old")
				}
				return nil
			}
			f.config.Retry.Enabled = false
			f.listen()
			require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(bad+good, 0)))
			assert.Equal(t, good, f.delivered())
			rejected, err := f.telemetry.GetMetric("otelcol_serving_trace_spans_rejected")
			require.NoError(t, err)
			assert.EqualValues(t, bad, rejected.Data.(metricdata.Sum[int64]).DataPoints[0].Value)
		})
	}
}

func TestARejectedResourceDoesNotBlockTheRest(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.judge = func(_ context.Context, traces ptrace.Traces) error {
			if traces.ResourceSpans().At(0).Resource().Attributes().Len() == 0 {
				return status.Error(codes.InvalidArgument, "no service name")
			}
			return nil
		}
		f.config.Retry.Enabled = false
		f.listen()
		require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(2, 0)))
	})
}

// The otlp receiver answers an empty request itself, so such a request proves nothing.
func TestABackEndThatBeginsToRejectEverySpanLosesNone(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		var rejections atomic.Int64
		f.judge = func(context.Context, ptrace.Traces) error {
			if rejections.Add(-1) >= 0 {
				return status.Error(codes.InvalidArgument, "unknown API key")
			}
			return nil
		}
		f.listen()
		e := f.start()
		// It is put right at each point of two attempts.
		for count := range 16 {
			rejections.Store(int64(count))
			require.NoError(t, e.ConsumeTraces(t.Context(), numbered(3, 0)))
			require.Equal(t, 3*(count+1), f.delivered())
		}
	})
}

// statusHost keeps the last status.
type statusHost struct {
	component.Host
	last *componentstatus.Event
}

func (h *statusHost) Report(event *componentstatus.Event) { h.last = event }

func TestTheStatusHoldsTheLatestError(t *testing.T) {
	var code atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) }))
	defer server.Close()
	config, host := createDefaultConfig().(*Config), &statusHost{Host: componenttest.NewNopHost()}
	config.Endpoint, config.Retry.Enabled = server.URL+"/v1/traces", false
	e, err := createTraces(t.Context(), metadatatest.NewSettings(componenttest.NewTelemetry()), config)
	require.NoError(t, err)
	require.NoError(t, e.Start(t.Context(), host))
	for _, answer := range []int64{http.StatusServiceUnavailable, http.StatusUnauthorized} {
		code.Store(answer)
		require.Error(t, e.ConsumeTraces(t.Context(), numbered(1, 0)))
		require.ErrorContains(t, host.last.Err(), fmt.Sprint("Status Code ", answer))
	}
	require.NoError(t, e.Shutdown(t.Context()))
}

func TestABackEndThatRejectsEverythingHoldsTheData(t *testing.T) {
	var broken atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	f := &fixture{t: t, config: createDefaultConfig().(*Config), host: testkit.NewHost(), telemetry: componenttest.NewTelemetry()}
	f.config.Endpoint, f.config.Retry.Enabled = server.URL+"/v1/traces", false
	e := f.start()
	require.NoError(t, e.ConsumeTraces(t.Context(), numbered(1, 0)))
	broken.Store(true)
	for _, count := range []int{1, 10, 1000} {
		err := e.ConsumeTraces(t.Context(), numbered(count, 0))
		require.ErrorContains(t, err, "400")
		assert.False(t, consumererror.IsPermanent(err))
	}
}

func TestASmallerLimitOfTheBackEndIsFound(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.server[map[string]string{ProtocolGRPC: "max_recv_msg_size_mib", ProtocolHTTP: "max_request_body_size"}[f.config.Protocol]] = map[string]int{ProtocolGRPC: 1, ProtocolHTTP: 1 << 20}[f.config.Protocol]
		f.listen()
		require.NoError(t, f.start().ConsumeTraces(t.Context(), numbered(25, 100<<10)))
		assert.Equal(t, 25, f.sink.Count())
	})
}

func TestAnEventBatchIsNeitherSplitNorDropped(t *testing.T) {
	batch := event.Batch{Resource: pcommon.NewMap()}
	process := &event.Process{}
	for range 35 {
		batch.Events = append(batch.Events, event.Event{Kind: event.Stage, Process: process, Name: strings.Repeat("x", 100<<10)})
	}
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		var requests atomic.Int64
		f.judge = func(_ context.Context, traces ptrace.Traces) error {
			_, err := event.Decode(traces.ResourceSpans().At(0), nil)
			assert.NoError(t, err)
			if requests.Add(1) == 1 {
				return status.Error(codes.InvalidArgument, "no")
			}
			return nil
		}
		f.listen()
		require.NoError(t, f.start().ConsumeTraces(t.Context(), batch.Encode()))
		assert.Equal(t, 2, f.sink.Count())
	})
}
