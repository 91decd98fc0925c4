package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

func TestWhatATraceLacksIsSaid(t *testing.T) {
	dir, tr := t.TempDir(), kineto.New()
	empty := servingtrace(t, "export", tr.Write(t, dir, "renamed.json"))
	assert.Equal(t, 1, empty.status)
	assert.Contains(t, empty.stderr, "renamed.json: the trace holds no steps")

	tr.Add("python_function", `say "hi"`, 0, 1)
	for i := range 4 {
		tr.Step("execute_new_0_cached_2", float64(12_000*i))
	}
	data := tr.JSON()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.pt.trace.json"), data[:len(data)-100], 0o600))
	cut := servingtrace(t, "export", dir).requireSuccess(t)
	assert.Contains(t, cut.stderr, "cut short")
	assert.Contains(t, cut.stderr, "skipped 1 row")
	assert.Regexp(t, `(?s)steps +2\n.*execute_model decode +2 +10\.00 .*host time +2 +1\.00 .*device time +2 +8\.00 `, cut.stdout)
}

func TestNativeSpansAreSummedUpAndAnExportIsNotReadBack(t *testing.T) {
	dir, native := t.TempDir(), testkit.Path(t, "serve-basic", "native-otlp.jsonl")
	first := servingtrace(t, "export", native, "--shift-to-now", "--output", filepath.Join(dir, "spans.jsonl")).requireSuccess(t)
	assert.Regexp(t, `(?s)requests  24: 24 completed.*\nprefill +24 `, first.stdout)
	assert.Empty(t, first.stderr)

	again := servingtrace(t, "export", native, dir).requireSuccess(t)
	assert.Contains(t, again.stdout, "requests  24: 24 completed")
	assert.Contains(t, again.stderr, "servingtrace's own output")
}
