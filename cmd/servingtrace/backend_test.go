package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// exportArgs starts a back end, and returns the arguments that export a small recording of long ago to it.
func exportArgs(t *testing.T, handler http.HandlerFunc, more ...string) []string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 20)
	return append([]string{
		"export", testkit.Write(t, v.Processes()...), "--clock-offset", "pod=-87600h",
		"--endpoint", server.URL + "/v1/traces?token=hunter2",
	}, more...)
}

func TestPacingSplitsARecordingAndIsNoTimeout(t *testing.T) {
	var requests atomic.Int64
	count := func(http.ResponseWriter, *http.Request) { requests.Add(1) }
	got := servingtrace(t, exportArgs(t, count, "--max-rate", "10", "--timeout", "1s", "--shift-to-now")...).requireSuccess(t)
	assert.GreaterOrEqual(t, requests.Swap(0), int64(21), "one for each trace")
	assert.Empty(t, got.stderr)
	assert.NotContains(t, got.stdout, "hunter2")

	got = servingtrace(t, exportArgs(t, count, "--max-rate", "0")...).requireSuccess(t)
	assert.LessOrEqual(t, requests.Load(), int64(2))
	assert.Regexp(t, `^warning: the spans are \S+ old.*--shift-to-now avoids that\n$`, got.stderr)
	servingtrace(t, exportArgs(t, count, "--max-rate", "-1")...).requireFailure(t, "or 0 for no limit")
}

func TestAnExportStopsAtOnceIfOldSpansAreRefused(t *testing.T) {
	for _, refuse := range []func(w http.ResponseWriter, spans int){
		func(w http.ResponseWriter, _ int) { w.WriteHeader(http.StatusBadRequest) },
		func(w http.ResponseWriter, spans int) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"partialSuccess": {"rejectedSpans": "%d"}}`, spans)
		},
	} {
		var requests atomic.Int64
		args := exportArgs(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			body, _ := io.ReadAll(r.Body)
			traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
			assert.NoError(t, err)
			if end := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).EndTimestamp(); time.Since(end.AsTime()) > time.Hour {
				refuse(w, traces.SpanCount())
			}
		})
		servingtrace(t, args...).requireFailure(t, ": export with --shift-to-now")
		assert.Less(t, requests.Load(), int64(25))
		servingtrace(t, append(args, "--shift-to-now")...).requireSuccess(t)
	}
}

func TestAWaitThatTheBackEndAsksForIsGrantedWithinLimits(t *testing.T) {
	throttle := func(seconds string, times int64) []string {
		var requests atomic.Int64
		return exportArgs(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= times {
				w.Header().Set("Retry-After", seconds)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}, "--timeout", "900ms")
	}
	servingtrace(t, throttle("1", 1)...).requireSuccess(t)
	servingtrace(t, throttle("1", 1000)...).requireFailure(t, "within 900ms")
	servingtrace(t, throttle("86400", 1)...).requireFailure(t, "asks for a wait of over 5m")
}

func TestAnInterruptWhileSendingIsNoTimeout(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	args := exportArgs(t, func(w http.ResponseWriter, _ *http.Request) {
		interrupt(assert.AnError)
		w.WriteHeader(http.StatusServiceUnavailable)
	}, "--shift-to-now")
	var stderr bytes.Buffer
	require.NotZero(t, run(ctx, args, io.Discard, &stderr))
	assert.Contains(t, stderr.String(), assert.AnError.Error())
	assert.NotRegexp(t, "within|trying again", stderr.String())
}
