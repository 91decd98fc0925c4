package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// recorded returns the first file of testdata/recordings that matches a pattern.
func recorded(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testkit.Root(t), "testdata", "recordings", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	return string(data)
}

func TestNoInputIsReplaced(t *testing.T) {
	native, trace := recorded(t, "torch/native-otlp.jsonl"), recorded(t, "torch/torch/*.gz")
	for _, test := range []struct {
		name, content string
		// named is whether the file is read only if the command names it.
		named bool
	}{
		{"n.jsonl", native, false},
		{"summary.json", "\uFEFF" + native, false},
		{"trace.json", trace, false},
		{"rank0.json.gz", trace, false},
		{"servingtrace-renamed.jsonl", recorded(t, "recorder-offline/prof/*.jsonl"), false},
		{"profile.json", trace, true},
	} {
		dir, linking := writeFiles(t, map[string]string{test.name: test.content}), t.TempDir()
		path := filepath.Join(dir, test.name)
		require.NoError(t, os.Symlink(dir, filepath.Join(linking, "link")))
		inputs := []string{path, dir, linking}
		if test.named {
			inputs = inputs[:1]
		}
		for _, input := range inputs {
			servingtrace(t, "export", input).requireSuccess(t)
			servingtrace(t, "export", input, "-o", path).requireFailure(t, "never overwritten")
			servingtrace(t, "report", input, "--out", dir)
			require.Equal(t, test.content, reportFolder(dir).text(t, test.name), test.name)
		}
	}
}

func TestAnExportReplacesItsOwnOutputAmongItsInput(t *testing.T) {
	for name, content := range map[string]string{"n.jsonl": recorded(t, "torch/native-otlp.jsonl"), "rank0.json.gz": recorded(t, "torch/torch/*.gz")} {
		for _, output := range []string{"out.jsonl", "trace.json"} {
			dir := writeFiles(t, map[string]string{name: content})
			path := filepath.Join(dir, output)
			servingtrace(t, "export", dir, "-o", path).requireSuccess(t)
			first := reportFolder(dir).text(t, output)
			servingtrace(t, "export", dir, "-o", path).requireSuccess(t)
			assert.Equal(t, first, reportFolder(dir).text(t, output))
		}
	}
}

func TestANamedInputIsReplacedOnlyIfAllOfItIsAnEarlierOutput(t *testing.T) {
	prof, path := testkit.Prof(t, "serve-basic"), filepath.Join(t.TempDir(), "out.jsonl")
	servingtrace(t, "export", prof, "-o", path).requireSuccess(t)
	servingtrace(t, "export", prof, path, "-o", path).requireSuccess(t)

	own, err := os.ReadFile(path)
	require.NoError(t, err)
	mixed := filepath.Join(writeFiles(t, map[string]string{"all.jsonl": string(own) + recorded(t, "torch/native-otlp.jsonl")}), "all.jsonl")
	servingtrace(t, "export", prof, mixed, "-o", mixed).requireFailure(t, "never overwritten")
}

func TestAnIncompleteExportIsWrittenBesideAnEarlierOne(t *testing.T) {
	out := t.TempDir()
	path, missing := filepath.Join(out, "out.jsonl"), filepath.Join(out, "missing")
	servingtrace(t, "export", testkit.Prof(t, "serve-basic"), "-o", path).requireSuccess(t)
	good := reportFolder(out).text(t, "out.jsonl")

	got := servingtrace(t, "export", testkit.Prof(t, "serve-ids"), missing, "-o", path).requireFailure(t, "incomplete")
	assert.Contains(t, got.stdout, path+".partial, and left "+path+" as it was")
	assert.Equal(t, good, reportFolder(out).text(t, "out.jsonl"))
	testkit.CheckRecording(t, "serve-ids", testkit.ReadSpans(t, path+".partial"))
	assert.Len(t, namesIn(t, out), 2)
}
