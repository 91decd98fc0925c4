package servingtraceexporter

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/metadatatest"
)

// answered is an exporter with secrets and no retries, in front of an HTTP handler.
type answered struct {
	exporter.Traces
	server    *httptest.Server
	host      *statusHost
	logs      *observer.ObservedLogs
	telemetry *componenttest.Telemetry
}

func startAnswered(t *testing.T, handler http.HandlerFunc) *answered {
	t.Helper()
	a := &answered{
		server: httptest.NewServer(handler), telemetry: componenttest.NewTelemetry(),
		host: &statusHost{Host: componenttest.NewNopHost()},
	}
	t.Cleanup(a.server.Close)
	config := createDefaultConfig().(*Config)
	config.Endpoint, config.Retry.Enabled = a.server.URL+"/v1/traces?v=1&token=hunter2%2Fquery", false
	config.Headers.Set("Authorization", "Bearer hunter2-header")
	core, logs := observer.New(zap.DebugLevel)
	settings := metadatatest.NewSettings(a.telemetry)
	settings.Logger, a.logs = zap.New(core), logs
	var err error
	a.Traces, err = createTraces(t.Context(), settings, config)
	require.NoError(t, err)
	require.NoError(t, a.Start(t.Context(), a.host))
	t.Cleanup(func() { require.NoError(t, a.Shutdown(context.Background())) })
	return a
}

// told returns the log and the status.
func (a *answered) told() (text string) {
	for _, entry := range a.logs.All() {
		text += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	if a.host.last != nil {
		text += fmt.Sprint(a.host.last.Err())
	}
	return text
}

func answerWith(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func TestARedirectIsNotFollowedAndIsNoDelivery(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was followed") }))
	defer other.Close()
	for _, code := range []int{301, 302, 303, 307, 308} {
		a := startAnswered(t, http.RedirectHandler(other.URL+"/login?state=abc", code).ServeHTTP)
		err := a.ConsumeTraces(t.Context(), numbered(1, 0))
		require.ErrorContains(t, err, fmt.Sprintf(`redirect (%d) to "%s/login"`, code, other.URL))
		assert.False(t, consumererror.IsPermanent(err))
	}
}

func TestAWebPageIsNoDelivery(t *testing.T) {
	for contentType, body := range map[string]string{"text/html; charset=utf-8": "Sign in", "text/plain": "\n<!DOCTYPE html><p>"} {
		a := startAnswered(t, answerWith(contentType, body))
		require.ErrorContains(t, a.ConsumeTraces(t.Context(), numbered(1, 0)), "web page")
		assert.Equal(t, componentstatus.StatusRecoverableError, a.host.last.Status())
	}
}

func TestAnOddSuccessIsADeliveryWithOneWarning(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		answerWith("application/x-protobuf", "OK"),
		answerWith("application/json", `"OK"`),
		answerWith("application/json", `{"partialSuccess": {"errorMessage": "deprecated"}}`),
	} {
		a := startAnswered(t, handler)
		for range 2 {
			require.NoError(t, a.ConsumeTraces(t.Context(), numbered(1, 0)))
		}
		assert.Equal(t, 1, a.logs.FilterLevelExact(zap.WarnLevel).Len())
		assert.Nil(t, a.host.last)
	}
}

func TestAPartialSuccessIsCountedAndShown(t *testing.T) {
	a := startAnswered(t, answerWith("application/json; charset=utf-8", `{"partialSuccess": {"rejectedSpans": "3", "errorMessage": "full"}}`))
	require.NoError(t, a.ConsumeTraces(t.Context(), numbered(5, 0)))
	require.ErrorContains(t, a.host.last.Err(), `rejected 3 spans: partial success: "full"`)
	rejected, err := a.telemetry.GetMetric("otelcol_serving_trace_spans_rejected")
	require.NoError(t, err)
	assert.EqualValues(t, 3, rejected.Data.(metricdata.Sum[int64]).DataPoints[0].Value)
}

func TestSecretsAreSentAndNeverTold(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "hunter2/query", r.URL.Query().Get("token"))
		message := fmt.Sprint(r.URL, r.URL.Query(), r.Header.Get("Authorization"), strings.Repeat(" and so on", 5000))
		answerWith("application/json", fmt.Sprintf(`{"partialSuccess": {"rejectedSpans": "1", "errorMessage": %q}}`, message))(w, r)
	}
	for _, handler := range []http.HandlerFunc{
		echo, http.NotFound,
		func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/?"+r.URL.RawQuery, http.StatusFound)
		},
	} {
		a := startAnswered(t, handler)
		text := fmt.Sprint(a.ConsumeTraces(t.Context(), numbered(1, 0))) + a.told()
		a.server.Close()
		text += fmt.Sprint(a.ConsumeTraces(t.Context(), numbered(1, 0))) + a.told()
		assert.Contains(t, text, a.server.URL+"/v1/traces")
		assert.NotContains(t, text, "hunter2")
		assert.Less(t, len(text), 6000)
	}
}

func TestAnEndpointThatDoesNotTellItsProtocolGetsEither(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, f *fixture) {
		f.listen()
		f.config.Protocol, f.config.Retry.Enabled = "", false
		e := f.start()
		for range 2 {
			require.NoError(t, e.ConsumeTraces(t.Context(), numbered(3, 0)))
		}
		assert.Equal(t, 6, f.sink.Count())
	})
}

func TestJSONOverHTTP(t *testing.T) {
	got := ptrace.NewTraces()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, ptraceotlp.NewExportRequestFromTraces(got).UnmarshalJSON(body))
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	e, err := createTraces(t.Context(), metadatatest.NewSettings(componenttest.NewTelemetry()), createDefaultConfig())
	require.NoError(t, err)
	require.NoError(t, e.Start(t.Context(), componenttest.NewNopHost()))
	require.NoError(t, e.ConsumeTraces(t.Context(), numbered(3, 0)))
	require.NoError(t, e.Shutdown(t.Context()))
	assert.Equal(t, 3, got.SpanCount())
}
