package upstream_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/upstream"
)

// outcome is what a real exporter returned and logged for one request.
type outcome struct {
	err  error
	logs []observer.LoggedEntry
	// rejected has the count of each partial success.
	rejected []int
}

func (o outcome) logged(matches func(zapcore.Entry) bool) bool {
	return slices.ContainsFunc(o.logs, func(logged observer.LoggedEntry) bool { return matches(logged.Entry) })
}

// export sends one span of about 10 kB, with no queue and no retry.
func export(t *testing.T, factory exporter.Factory, options map[string]any) outcome {
	t.Helper()
	options["sending_queue"] = map[string]any{"enabled": false}
	options["retry_on_failure"] = map[string]any{"enabled": false}
	config := factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(options).Unmarshal(config))

	core, logs := observer.New(zap.WarnLevel)
	settings := exportertest.NewNopSettings(factory.Type())
	var rejected []int
	partial := upstream.PartialSuccessLogger(func(count int, _ string) { rejected = append(rejected, count) })
	settings.Logger = zap.New(zapcore.NewTee(core, partial.Core()))
	e, err := factory.CreateTraces(t.Context(), settings, config)
	require.NoError(t, err)
	require.NoError(t, e.Start(t.Context(), componenttest.NewNopHost()))
	defer func() { require.NoError(t, e.Shutdown(t.Context())) }()

	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName(strings.Repeat("x", 10_000))
	err = e.ConsumeTraces(t.Context(), traces)
	return outcome{err: err, logs: logs.All(), rejected: rejected}
}

func answer(rejected int64) ptraceotlp.ExportResponse {
	response := ptraceotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedSpans(rejected)
	return response
}

type grpcBackend struct {
	ptraceotlp.UnimplementedGRPCServer
	rejected int64
	err      error
}

func (b *grpcBackend) Export(context.Context, ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	return answer(b.rejected), b.err
}

func overGRPC(t *testing.T, backend *grpcBackend, options ...grpc.ServerOption) outcome {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	ptraceotlp.RegisterGRPCServer(server, backend)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	return export(t, otlpexporter.NewFactory(), map[string]any{
		"endpoint": listener.Addr().String(), "tls": map[string]any{"insecure": true},
	})
}

func overHTTP(t *testing.T, code int, rejected int64) outcome {
	t.Helper()
	body, err := answer(rejected).MarshalProto()
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-protobuf")
		w.WriteHeader(code)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	return export(t, otlphttpexporter.NewFactory(), map[string]any{"endpoint": server.URL})
}

func TestAPartialSuccessIsToldFromAFullOne(t *testing.T) {
	for rejected := range int64(2) {
		for _, got := range []outcome{overGRPC(t, &grpcBackend{rejected: rejected}), overHTTP(t, http.StatusOK, rejected)} {
			require.NoError(t, got.err)
			assert.Equal(t, rejected > 0, slices.Equal(got.rejected, []int{1}))
			assert.False(t, got.logged(upstream.IsExportFailure))
		}
	}
}

func TestAFailedExportIsBothLoggedAndReturned(t *testing.T) {
	got := overHTTP(t, http.StatusServiceUnavailable, 0)
	require.Error(t, got.err)
	assert.True(t, got.logged(upstream.IsExportFailure))
	assert.Empty(t, got.rejected)
}

func TestATooLargeRequestIsToldFromThrottling(t *testing.T) {
	// The first limit is met before the request is unpacked, and the second after.
	for _, limit := range []int{10, 5000} {
		assert.True(t, upstream.IsTooLarge(overGRPC(t, &grpcBackend{}, grpc.MaxRecvMsgSize(limit)).err), limit)
	}
	assert.True(t, upstream.IsTooLarge(overHTTP(t, http.StatusRequestEntityTooLarge, 0).err))

	throttled := &grpcBackend{err: status.Error(codes.ResourceExhausted, "slow down")}
	assert.False(t, upstream.IsTooLarge(overGRPC(t, throttled).err))
	assert.False(t, upstream.IsTooLarge(overHTTP(t, http.StatusTooManyRequests, 0).err))
}

func TestAPermanentErrorBecomesRetryableAndKeepsItsCause(t *testing.T) {
	for cause, got := range map[string]outcome{
		"wrong key": overGRPC(t, &grpcBackend{err: status.Error(codes.Unauthenticated, "wrong key")}),
		"Code 401":  overHTTP(t, http.StatusUnauthorized, 0),
	} {
		require.True(t, consumererror.IsPermanent(got.err))
		err := upstream.Retryable(got.err)
		assert.False(t, consumererror.IsPermanent(err))
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, strings.ToLower(err.Error()), "permanent")
	}
}

func TestThrottlingAndItsWaitAreRecognized(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "90")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	err := export(t, otlphttpexporter.NewFactory(), map[string]any{"endpoint": server.URL}).err
	assert.True(t, upstream.IsThrottled(err))
	assert.Equal(t, 90*time.Second, upstream.RetryAfter(err))

	down := overHTTP(t, http.StatusServiceUnavailable, 0).err
	assert.False(t, upstream.IsThrottled(down))
	assert.Zero(t, upstream.RetryAfter(down))
}

func TestASuccessThatDoesNotParseIsToldFromAFailure(t *testing.T) {
	for _, contentType := range []string{"application/x-protobuf", "application/json"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = w.Write([]byte("OK"))
		}))
		err := export(t, otlphttpexporter.NewFactory(), map[string]any{"endpoint": server.URL}).err
		server.Close()
		assert.True(t, upstream.IsUnreadableSuccess(err), err)
	}
	assert.False(t, upstream.IsUnreadableSuccess(overHTTP(t, http.StatusBadRequest, 0).err))
}
