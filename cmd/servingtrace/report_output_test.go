package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func (r result) requireFailure(t *testing.T, message string) result {
	t.Helper()
	require.Equal(t, 1, r.status, r.stdout)
	require.Contains(t, r.stderr, message)
	return r
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestAFailedReportLeavesNoFolder(t *testing.T) {
	parent := t.TempDir()
	servingtrace(t, "report", t.TempDir(), "--out", filepath.Join(parent, "a", "b")).requireFailure(t, "no recording")
	assert.Empty(t, namesIn(t, parent))
}

func TestAFailedReportReplacesNoFile(t *testing.T) {
	earlier := reportOf(t, testkit.Prof(t, "serve-ids"))
	want, page := earlier.text(t, "request.csv"), filepath.Join(string(earlier), "report.html")
	require.NoError(t, os.Remove(page))
	require.NoError(t, os.Mkdir(page, 0o777))

	servingtrace(t, "report", testkit.Prof(t, "serve-spec"), "--out", string(earlier)).requireFailure(t, "is a folder")
	assert.Equal(t, want, earlier.text(t, "request.csv"))
	assert.Equal(t, []string{"batch.csv", "chrome_tracing.json", "forward.csv", "report.html", "request.csv", "summary.json"}, namesIn(t, string(earlier)))
}

func TestAReportReplacesAnEarlierOne(t *testing.T) {
	earlier := reportOf(t, testkit.Prof(t, "serve-ids"))
	before := earlier.text(t, "request.csv")
	r := servingtrace(t, "report", testkit.Prof(t, "serve-spec"), "--out", string(earlier))
	require.Zero(t, r.status, r.stderr)
	assert.NotEqual(t, before, earlier.text(t, "request.csv"))
}

func TestAReportIsNeverWrittenOverItsInput(t *testing.T) {
	prof, out := testkit.Copy(t, "serve-ids"), t.TempDir()
	database := testkit.Databases(t, prof)[0]
	want, err := os.ReadFile(database)
	require.NoError(t, err)
	require.NoError(t, os.Symlink(database, filepath.Join(out, "batch.csv")))
	servingtrace(t, "report", prof, "--out", out).requireFailure(t, "never overwritten")
	got, err := os.ReadFile(database)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	out = t.TempDir()
	named := filepath.Join(out, "chrome_tracing.json")
	require.NoError(t, os.WriteFile(named, []byte("{}"), 0o666))
	servingtrace(t, "report", prof, named, "--out", out).requireFailure(t, "is an input")
	assert.Equal(t, "{}", reportFolder(out).text(t, "chrome_tracing.json"))
}

func TestTheTimelineCanBeLeftOutAndAnOldOneIsPointedOut(t *testing.T) {
	prof := testkit.Prof(t, "serve-ids")
	assert.NotContains(t, namesIn(t, string(reportOf(t, prof, "--no-perfetto"))), "chrome_tracing.json")
	again := servingtrace(t, "report", prof, "--no-perfetto", "--out", string(reportOf(t, prof))).requireSuccess(t)
	assert.Contains(t, again.stderr, "chrome_tracing.json is not of this report")
}

func TestRowsLinkToJaeger(t *testing.T) {
	prof := testkit.Prof(t, "serve-stall")
	got := reportOf(t, prof, "--jaeger", "https://jaeger.example/ui/")
	assert.Contains(t, got.text(t, "report.html"), `href="https://jaeger.example/ui/trace/`+got.rows(t, "request.csv")[0]["trace_id"]+`"`)

	for _, address := range []string{"javascript:alert(1)", "localhost:16686", "http://", "http://user:hunter2@jaeger.example"} {
		refused := servingtrace(t, "report", prof, "--out", t.TempDir(), "--jaeger", address).requireFailure(t, "--jaeger")
		assert.NotContains(t, refused.stderr, "hunter2")
	}
}

func TestAFindingCannotSteerTheTerminal(t *testing.T) {
	processes := testkit.RenameRequest(testkit.Load(t, "serve-stall"), "long-prompt", `\u001b[2J`)
	got := servingtrace(t, "report", testkit.Write(t, processes...), "--out", t.TempDir()).requireSuccess(t)
	assert.Regexp(t, `finding: Prefill stalls.*\n.*\\x1b\[2J`, got.stdout)
	assert.NotContains(t, got.stdout, "\x1b")
}
