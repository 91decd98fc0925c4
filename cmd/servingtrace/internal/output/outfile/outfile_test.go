package outfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

func existing(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// contents returns every file of a folder by name.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := existing(t, "out.txt", "old")
	for _, want := range []string{"old", "new"} {
		file, err := Create(path, nil)
		require.NoError(t, err)
		_, _ = file.WriteString("new")
		require.NoError(t, file.Flush())
		if want == "new" {
			require.NoError(t, file.Commit())
		}
		file.Discard()
		assert.Equal(t, map[string]string{"out.txt": want}, contents(t, filepath.Dir(path)))
	}
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestARecordingIsNeverOverwritten(t *testing.T) {
	const theirs = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"llm_request"}]}]}]}` + "\n"
	const ours = `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"` + semconv.Scope + `"},"spans":[{}]}]}]}` + "\n"
	for _, test := range []struct {
		name, content string
		isInput       bool
		refusal       string
	}{
		{"ms_service_pod-1.db-wal", "", false, "named like a recording"},
		{"profiling_bs1_pl8.json", "", false, "named like a recording"},
		{"trace.json", "{}", false, "may be a recording"},
		{"spans.txt", theirs, false, "may be a recording"},
		{"renamed", "rows", true, "is an input"},
		{"spans.jsonl", ours + theirs, true, "is an input"},
		{"servingtrace-spans.jsonl", ours, true, ""},
		{"trace.json", "", false, ""},
		{"summary.json", "{}", false, ""},
	} {
		path := existing(t, test.name, test.content)
		link := filepath.Join(t.TempDir(), "link")
		require.NoError(t, os.Symlink(path, link))
		var inputs []string
		if test.isInput {
			inputs = []string{path}
		}
		for _, target := range []string{path, link} {
			file, err := Create(target, inputs)
			if test.refusal == "" {
				require.NoError(t, err, test.name)
				file.Discard()
			} else {
				require.ErrorContains(t, err, test.refusal, test.name)
			}
		}
	}
}

func TestAFoldersFilesAppearTogetherOrNotAtAll(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "new", "report")
	create := func() (*Folder, *File) {
		folder, err := CreateFolder(dir, nil)
		require.NoError(t, err)
		_, err = folder.Create("a")
		require.NoError(t, err)
		last, err := folder.Create("b")
		require.NoError(t, err)
		_, _ = last.WriteString("text")
		return folder, last
	}
	folder, last := create()
	require.NoError(t, last.file.Close()) // Its text can then not be written.
	require.Error(t, folder.Commit())
	assert.Empty(t, contents(t, parent))

	folder, _ = create()
	require.NoError(t, folder.Commit())
	folder.Discard()
	assert.Equal(t, map[string]string{"a": "", "b": "text"}, contents(t, dir))
}
