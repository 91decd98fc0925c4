//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// engineScript stands in for an engine: it leaves a real recording where the recorder would.
func engineScript(t *testing.T) string {
	t.Helper()
	t.Setenv("RECORDING", testkit.Prof(t, "recorder-offline"))
	return `cp "$RECORDING"/* "$SERVINGTRACE_RECORD_DIR"; `
}

// runProcess runs `servingtrace run` as a process without a terminal, with its temporary files in scratch.
func runProcess(t *testing.T, scratch string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := process(t, append([]string{"run"}, args...)...)
	command.Env = append(command.Env, "TMPDIR="+scratch)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader("typed"), &stdout, &stderr
	_ = command.Run()
	return result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func TestRunPassesAllThroughAndEndsWithTheSummary(t *testing.T) {
	scratch := t.TempDir()
	script := engineScript(t) + `cat; trap 'kill $!; exit 7' INT; sleep 60 & kill -INT $PPID; wait`
	got := runProcess(t, scratch, "sh", "-c", script)
	assert.Equal(t, 7, got.status)
	assert.Equal(t, "typed", got.stdout)
	assert.Contains(t, got.stderr, servingtrace(t, "export", os.Getenv("RECORDING")).requireSuccess(t).stdout)
	assert.Empty(t, namesIn(t, scratch))
}

func TestRunAddsToTheCommandsVariables(t *testing.T) {
	t.Setenv("PYTHONPATH", "/mine")
	t.Setenv("VLLM_PLUGINS", "ascend")
	t.Setenv("SGLANG_PLUGINS", "own")
	got := runProcess(t, t.TempDir(), "--", "sh", "-c", `ls "${PYTHONPATH%:/mine}"; echo "${PYTHONPATH#*:} $SGLANG_PLUGINS $VLLM_PLUGINS"`)
	assert.Contains(t, got.requireSuccess(t).stdout, "servingtrace_recorder\n")
	assert.Contains(t, got.stdout, "/mine own,servingtrace ascend,servingtrace\n")
}

func TestRunSendsKeepsAndReports(t *testing.T) {
	var sink testkit.Sink
	address, keep, out := testkit.FreeAddress(t), t.TempDir(), t.TempDir()
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, &sink)
	got := runProcess(t, t.TempDir(), "--endpoint", "http://"+address, "--keep", keep, "--report", out,
		"--", "sh", "-c", engineScript(t)).requireSuccess(t)
	assert.Contains(t, got.stderr, "sent "+plural(sink.Count(), "span"))
	assert.FileExists(t, filepath.Join(out, "report.html"))
	spans := filepath.Join(out, "spans.jsonl")
	servingtrace(t, "export", keep, "-o", spans).requireSuccess(t)
	testkit.RequireSame(t, testkit.ReadSpans(t, spans), sink.Spans())

	// The earlier recording in the folder is not passed off as this command's.
	assert.Contains(t, runProcess(t, t.TempDir(), "--keep", keep, "true").stderr, "nothing was recorded")
}

func TestRunSendsWhileTheCommandRunsAndOutlastsAFailingBackEnd(t *testing.T) {
	scratch, reached := t.TempDir(), filepath.Join(t.TempDir(), "reached")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, os.WriteFile(reached, nil, 0o600))
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	script := engineScript(t) + `for i in $(seq 60); do [ -e "$0" ] && exit 0; sleep 1; done; exit 1`
	got := runProcess(t, scratch, "--endpoint", server.URL+"/v1/traces", "--timeout", "2s", "sh", "-c", script, reached)
	assert.Contains(t, got.requireSuccess(t).stderr, "not all traces were sent")
	require.Len(t, namesIn(t, scratch), 1)
	assert.Contains(t, got.stderr, "kept the recording in "+filepath.Join(scratch, namesIn(t, scratch)[0]))
}

func TestRunGoesOnPastTracesThatAreRefusedForTheirAge(t *testing.T) {
	var taken atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		assert.NoError(t, err)
		span := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
		if time.Since(span.EndTimestamp().AsTime()) > time.Hour {
			w.WriteHeader(http.StatusBadRequest)
		} else if span.Name() == "request" {
			taken.Add(1)
		}
	}))
	defer server.Close()
	options := runOptions{steps: "all", backend: backendOptions{endpoint: server.URL + "/v1/traces", timeout: time.Minute}}
	export, err := options.newLiveExport(t.Context(), newConsole(io.Discard))
	require.NoError(t, err)
	export.commandEnded.Store(true)
	for _, age := range []time.Duration{2 * time.Hour, 0} {
		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName("request")
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-age)))
		require.NoError(t, export.send(t.Context(), traces))
	}
	_, err = export.finish(t.Context())
	require.ErrorContains(t, err, "some traces were not sent")
	assert.Equal(t, int64(1), taken.Load())
}

func TestRunGoesOnWhenItCannotRecord(t *testing.T) {
	got := runProcess(t, filepath.Join(t.TempDir(), "missing"), "cat").requireSuccess(t)
	assert.Equal(t, "typed", got.stdout)
	assert.Contains(t, got.stderr, "runs without being recorded")
}

func TestRunRefusesWrongFlagsBeforeTheCommandStarts(t *testing.T) {
	for _, flag := range []string{"--steps=some", "--report=/dev/null/x", "--clock-offset=a=b", "--endpoint=ftp://localhost"} {
		got := servingtrace(t, "run", flag, "echo", "started")
		assert.Equal(t, 1, got.status, flag)
		assert.Empty(t, got.stdout, flag)
	}
}

func TestRunSaysWhyNothingWasRecorded(t *testing.T) {
	scratch := t.TempDir()
	assert.Contains(t, runProcess(t, scratch, "true").requireSuccess(t).stderr, "no engine loaded the recorder")
	assert.Contains(t, runProcess(t, scratch, "false").stderr, "ended with status 1 before an engine")
	assert.Equal(t, 127, runProcess(t, scratch, "no-such-command").status)
	assert.Empty(t, namesIn(t, scratch))
	_, missing := exec.LookPath("python3")
	testkit.Need(t, missing == nil, "python3")
	got := runProcess(t, scratch, "python3", "-c", "import servingtrace_recorder as r; r.register()")
	assert.Contains(t, got.requireSuccess(t).stderr, "loaded the recorder, but ran no request")
}

func TestRecorderInstall(t *testing.T) {
	dir := t.TempDir()
	assert.Contains(t, servingtrace(t, "recorder", "install", dir).requireSuccess(t).stdout, "PYTHONPATH")
	assert.FileExists(t, filepath.Join(dir, "servingtrace_recorder", "__init__.py"))
	assert.NotZero(t, servingtrace(t, "recorder", "instal", dir).status)
}
