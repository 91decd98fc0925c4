package format

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACollectorGoesByNames(t *testing.T) {
	var none *Format
	for _, test := range []struct {
		name                string
		inFolder, whenNamed *Format
		reserved            bool
	}{
		{"ms_service_pod-1.db", Database, Database, true},
		{"ms_service_pod-1.db-wal", none, none, true},
		{"renamed", none, Database, false},
		{"pod_1.2.pt.trace.json.gz", Trace, Trace, true},
		{"trace_view.json", Trace, Trace, true},
		{"trace.json", Trace, Trace, false},
		{"result.JSON", none, Trace, false},
		{"servingtrace-20260101T000000Z_a-1-1-000001.jsonl", Recorder, Recorder, true},
	} {
		assert.Same(t, test.inFolder, Of(test.name, false), test.name)
		assert.Same(t, test.whenNamed, Of(test.name, true), test.name)
		assert.Equal(t, test.reserved, slices.ContainsFunc(All, func(f *Format) bool { return f.Reserves(test.name) }), test.name)
	}
}

func identifyFile(t *testing.T, name, content string) Identity {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	id, err := Identify(t.Context(), path, false)
	require.NoError(t, err)
	return id
}

func TestAFinishedFileIsToldByItsContent(t *testing.T) {
	for content, want := range map[string]*Format{
		`{"resourceSpans":[]}`:                          Spans,
		`{"resourceMetrics":[]}`:                        Spans,
		"\x00\x00\x00\x00\x00" + `{"resourceSpans":[]}`: Spans,
		"of a line}\n" + `{"resourceSpans":[]}`:         Spans,
		`{"data":[{"spans":[{"operationName":"a"}]}]}`:  Spans,
		`{"deviceProperties":[],"traceEvents":[]}`:      Trace,
		`[{"ph":"X","name":"a"}]`:                       Trace,
		"\uFEFF" + `{"format":"servingtrace-recorder"}`: Recorder,
		"SQLite format 3\x00":                           Database,
		`{"model":"llama"}`:                             nil,
	} {
		assert.Equal(t, Identity{Format: want}, identifyFile(t, "data.1", content), content)
	}
	assert.Same(t, Spans, identifyFile(t, "jaeger_trace.json", `{"resourceSpans":[]}`).Format, "content goes before a name")
	assert.Same(t, Database, identifyFile(t, "ms_service_a-1.db", "damaged").Format, "its reader says what is wrong")
}

func TestAFileThatIsNoTraceIsNamedForWhatItIs(t *testing.T) {
	for _, test := range [][3]string{
		{"out", "INFO 01-02 03:04:05 [core.py:1] Started", "a log"},
		{"result.json", `{"date":"20260101-000000","request_throughput":3.5}`, "a benchmark's result"},
		{"report1.db", "SQLite format 3\x00 CREATE TABLE StringIds", "Nsight"},
		{"report1.nsys-rep", "\x01", "Nsight"},
		{"scrape", "# HELP vllm:num_requests_running Running", "Prometheus"},
		{"a_1_2_ascend_pt/FRAMEWORK/torch.op_range", "\x01", "analyse"},
		{"chrome_tracing.json", `{"traceEvents":[]}`, "part of a report"},
		{"README.md", "Write\n    {\"resourceSpans\":[]}", "a document"},
		{"a.db-wal", "\x01", "side file"},
	} {
		id := identifyFile(t, test[0], test[1])
		require.NotNil(t, id.Other, test[0])
		assert.Contains(t, id.Other.What, test[2])
	}
}
