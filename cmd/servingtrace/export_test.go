package main

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestMain(m *testing.M) {
	// The tests must not send to the developer's own back end.
	_ = os.Unsetenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	_ = os.Unsetenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	os.Exit(m.Run())
}

type result struct {
	status         int
	stdout, stderr string
}

func servingtrace(t *testing.T, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	status := run(t.Context(), args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

func (r result) requireSuccess(t *testing.T) result {
	t.Helper()
	require.Zero(t, r.status, r.stderr)
	return r
}

func TestTheSummary(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 3)
	v.Serve(100, "b", "b", 11)
	v.Arrive(300, "rejected")
	got := servingtrace(t, "export", testkit.Write(t, v.Processes()...)).requireSuccess(t)

	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, `requests  3: 2 completed, 1 unfinished
steps     14

milliseconds              count         p50         p90         p99
queue                         2        3.00        3.00        3.00
prefill                       2       10.00       10.00       10.00
decode                        2       20.00      100.00      100.00
time to first token           2       16.00       16.00       16.00
time per output token         2       10.00       10.00       10.00
end to end                    2       37.10      117.10      117.10
execute_model prefill         2        9.00        9.00        9.00
execute_model decode         12        9.00        9.00        9.00
`)
	assert.Regexp(t, `time range  2026-09-2\d .* \(300ms\)`, got.stdout)
}

func TestADisaggregatedRequestCountsOnceAndSkewIsReported(t *testing.T) {
	got := servingtrace(t, "export", testkit.Prof(t, "mindie-pd")).requireSuccess(t)
	assert.Contains(t, got.stdout, "requests  24: 24 completed\n")
	assert.Regexp(t, `(?s)queue +24 .*prefill +24 .*decode +24 .*first token +24 `, got.stdout)
	assert.Empty(t, got.stderr)

	skewed := servingtrace(t, "export", testkit.Prof(t, "mindie-pd"), "--clock-offset", "mindie-d0=-100ms").requireSuccess(t)
	assert.Regexp(t, `clock of mindie-d0 is at least 9\d\.\d+ms behind that of mindie-p0`, skewed.stderr)
	others := servingtrace(t, "export", testkit.Prof(t, "mindie-pd"), "--clock-offset", "mindie-p0=0s", "--clock-offset", "*=-100ms").requireSuccess(t)
	assert.Equal(t, skewed.stderr, others.stderr)
}

func TestOutputFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--output", path).requireSuccess(t)
	testkit.CheckRecording(t, "serve-ids", testkit.ReadSpans(t, path))
	written, err := os.ReadFile(path)
	require.NoError(t, err)

	assert.Equal(t, string(written), servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "-o", "-").requireSuccess(t).stdout)

	require.NotZero(t, servingtrace(t, "export", t.TempDir(), "--output", path).status)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, written, after, "a failed run leaves the earlier output")
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, left, 1)

	servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "-o", path, "--steps", "none").requireSuccess(t)
	assert.Empty(t, testkit.ReadSpans(t, path).Named("step"))
}

func TestOutputNeverReplacesARecording(t *testing.T) {
	dir := testkit.Copy(t, "serve-ids")
	got := servingtrace(t, "export", dir, "--output", testkit.Databases(t, dir)[0])
	assert.NotZero(t, got.status)
	assert.Contains(t, got.stderr, "never overwritten")
}

func TestSendingToABackEnd(t *testing.T) {
	var sink testkit.Sink
	address := testkit.FreeAddress(t)
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, &sink)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+address)
	got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--service-name", "chat").requireSuccess(t)
	assert.Contains(t, got.stdout, "sent "+plural(sink.Count(), "span"))
	testkit.CheckRecording(t, "serve-ids", sink.Spans())
	assert.Equal(t, "chat", sink.Spans()[0].Resource["service.name"])
}

func TestWithAnOutputFileNothingGoesToTheEnvironmentsEndpoint(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("spans were sent") }))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	args := []string{"export", testkit.Prof(t, "serve-ids"), "-o", filepath.Join(t.TempDir(), "out.jsonl")}
	servingtrace(t, args...).requireSuccess(t)
	servingtrace(t, append(args, "--protocol", "http/protobuf")...).requireFailure(t, "--protocol needs --endpoint")
}

func TestTheTimeoutMustBePositive(t *testing.T) {
	for _, timeout := range []string{"0", "-1s"} {
		servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--endpoint", "http://"+testkit.FreeAddress(t), "--timeout="+timeout).
			requireFailure(t, "--timeout must be positive")
	}
}

func TestAnEndpointsPasswordIsSentAndNeverPrinted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || !strings.HasPrefix(r.URL.Path, "/ok") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	address := "user:hunter2@" + server.Listener.Addr().String()
	for _, endpoint := range []string{address + "/ok", "http://" + address + "/other", "http://" + address} {
		got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--endpoint", endpoint, "--timeout", "200ms").requireFailure(t, server.Listener.Addr().String())
		assert.NotContains(t, got.stdout+got.stderr, "hunter2")
	}
	got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--endpoint", "http://"+address+"/ok").requireSuccess(t)
	assert.Contains(t, got.stdout, " spans to "+server.URL+"/ok\n")
}

func TestABackEndThatStaysDown(t *testing.T) {
	for _, protocol := range []string{"grpc", "http/protobuf", "jaeger"} {
		got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"),
			"--endpoint", "http://"+testkit.FreeAddress(t), "--protocol", protocol, "--timeout", "200ms")
		assert.NotZero(t, got.status)
		assert.Regexp(t, `took 0 spans, and then not the next \d+ within 200ms`, got.stderr)
		assert.Contains(t, got.stderr, "connection refused")
	}
}

func TestSpansThatTheBackEndRefusesAreAFailure(t *testing.T) {
	for _, refuse := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadRequest) },
		func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"partialSuccess": {"rejectedSpans": "1"}}`)
		},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("engine-rejects")) {
				refuse(w)
			}
		}))
		got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), "--endpoint", server.URL+"/v1/traces")
		server.Close()
		assert.NotZero(t, got.status)
		assert.Contains(t, got.stderr, "did not accept all")
	}
}

func database(t *testing.T, path, statements string) {
	t.Helper()
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	require.NoError(t, err)
	require.NoError(t, conn.Exec(statements))
	require.NoError(t, conn.Close())
}

func TestABadFileCostsOnlyItself(t *testing.T) {
	sound, err := os.ReadFile(testkit.Databases(t, testkit.Prof(t, "serve-chunked"))[1])
	require.NoError(t, err)
	write := func(data []byte, mode os.FileMode) func(*testing.T, string) {
		return func(t *testing.T, path string) { require.NoError(t, os.WriteFile(path, data, mode)) }
	}
	create := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) { database(t, path, statements) }
	}
	engine := func(name, args string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			p := testkit.Process{Host: "x", PID: 1}
			p.Add(name, 1, 2, "%s", args)
			testkit.WriteInto(t, filepath.Dir(path), p)
		}
	}
	for _, test := range []struct {
		file, cause string
		make        func(*testing.T, string)
		damaged     bool
	}{
		{"ms_service_x-1.db", "not an SQLite database", write([]byte(strings.Repeat("text\n", 100)), 0o600), true},
		{"ms_service_x-1.db", "cut short", write(sound[:len(sound)/2], 0o600), true},
		{"ms_service_x-1.db", "cut short", write(sound[:60], 0o600), true},
		{"ms_service_x-1.db", "damaged", write(append(sound[:8192:8192], make([]byte, len(sound))...), 0o600), true},
		{"ms_service_x-1.db", "permission denied", write(sound, 0), true},
		{"ms_service_x-1.db", "no such column", create("CREATE TABLE slice (other)"), true},
		{"ms_service_x-1.db", "MindIE 2.0 or 2.1, which is not supported yet", engine("modelExec", `{"rid":[{"rid":0,"iter":0}]}`), true},
		{"msproftx.db", "msproftx.db is not supported yet", create("CREATE TABLE MsprofTxEx (pid)"), true},
		{"ms_service_x-1.db", "nothing has been recorded", write(nil, 0o600), false},
		{"profiler.db", "output of msServiceProfiler's parser", create("CREATE TABLE slice (id); CREATE TABLE process (pid)"), false},
		{"operators.db", "MSPTI operator data", create("CREATE TABLE Api (a); CREATE TABLE Mstx (b)"), false},
		{"notes.db", "not a serving trace", create("CREATE TABLE notes (a)"), false},
		{"Thumbs.db", "not a serving trace", write([]byte(strings.Repeat("text\n", 100)), 0o600), false},
	} {
		t.Run(test.cause, func(t *testing.T) {
			dir := testkit.Copy(t, "serve-ids")
			test.make(t, filepath.Join(dir, test.file))
			if test.cause == "permission denied" {
				testkit.DropRoot(t, dir)
			}

			beside := servingtrace(t, "export", dir)
			assert.Contains(t, beside.stdout, "requests  10:")
			assert.Regexp(t, test.file+": .*"+test.cause, beside.stderr)
			assert.Equal(t, test.damaged, beside.status != 0)

			alone := servingtrace(t, "export", filepath.Join(dir, test.file))
			assert.Regexp(t, test.file+": .*"+test.cause, alone.stderr)
			assert.NotZero(t, alone.status)
		})
	}
}

func TestNothingToRead(t *testing.T) {
	empty, missing := t.TempDir(), filepath.Join(t.TempDir(), "missing")
	idle := testkit.Write(t, testkit.Process{Host: "x", PID: 1})
	for _, path := range []string{empty, missing, idle} {
		got := servingtrace(t, "export", path)
		assert.NotZero(t, got.status)
		assert.Contains(t, got.stderr, "found no recording to read in "+path)
	}

	got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), missing, t.TempDir())
	assert.NotZero(t, got.status)
	assert.Contains(t, got.stderr, missing+": no such file")
	assert.Contains(t, got.stderr, "holds no recording")
	assert.Contains(t, got.stdout, "requests  10:")
}

func TestABadRowCostsOnlyItself(t *testing.T) {
	v := testkit.NewVLLM()
	v.Engine.Add("Enqueue", 0, 0, `{"rid": "broken`)
	v.Engine.Add("Enqueue", 0, 0, `{"rid": "%s"}`, strings.Repeat("x", 16<<20))
	v.Serve(1, "a", "a", 3)
	v.Engine.Rows = append(v.Engine.Rows, testkit.Row{Name: "Free", Start: 1, End: math.MaxInt64 - 1, Text: `{"rid": "a"}`})
	got := servingtrace(t, "export", testkit.Write(t, v.Processes()...)).requireSuccess(t)
	assert.Contains(t, got.stdout, "requests  1: 1 completed\nsteps     3\n")
	assert.Contains(t, got.stderr, "ms_service_pod-11.db: row 1: malformed: broken JSON")
	assert.Contains(t, got.stderr, "ms_service_pod-11.db: row 2: larger than 16 MiB")
	assert.Contains(t, got.stderr, "skipped 3 rows")
}
