package plugin

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/recorder"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, folder := map[string]string{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(name, "__pycache__") {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func release(version, module string) fs.FS {
	return fstest.MapFS{
		"pyproject.toml":             {Data: []byte("[project]\nname = 'r'\nversion = '" + version + "'\n")},
		packageName + "/__init__.py": {Data: []byte("from . import " + module)},
		packageName + "/" + module:   {Data: []byte("pass")},
	}
}

func TestPythonFindsAllOfTheRecorderByItsEntryPoint(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	require.NoError(t, Install(recorder.Source, dir))
	checkout := filepath.Join(testkit.Root(t), "recorder", packageName)
	assert.Equal(t, contents(t, checkout), contents(t, filepath.Join(dir, packageName)))

	_, missing := exec.LookPath("python3")
	testkit.Need(t, missing == nil, "python3")
	python := exec.CommandContext(t.Context(), "python3", "-S", "-c", `
from importlib.metadata import distribution
for point in distribution("servingtrace-recorder").entry_points:
    print(point.group, point.name, callable(point.load()))`)
	python.Env = append(os.Environ(), "PYTHONPATH="+dir)
	out, err := python.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), "vllm.general_plugins servingtrace True")
	assert.Contains(t, string(out), "sglang.srt.plugins servingtrace True")
}

func TestAnInstallReplacesAnEarlierOneAndKeepsOtherFiles(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		used, fresh := t.TempDir(), t.TempDir()
		require.NoError(t, Install(release("1", "old"), used))
		for _, dir := range []string{used, used, fresh} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "mine.py"), []byte("mine"), 0o600))
			require.NoError(t, Install(release(version, "new"), dir))
		}
		assert.Equal(t, contents(t, fresh), contents(t, used))
		assert.FileExists(t, filepath.Join(used, "mine.py"))
		infos, _ := filepath.Glob(filepath.Join(used, "*.dist-info"))
		assert.Len(t, infos, 1)
	}
}

func TestAFileThatIsNotItsOwnStopsAnInstallBeforeAnyChange(t *testing.T) {
	for _, name := range []string{
		packageName + "/__init__.py",
		packageName + "/new",
		packageName + "-1.dist-info/INSTALLER",
		packageName + "-2.dist-info/METADATA",
	} {
		dir := t.TempDir()
		require.NoError(t, Install(release("1", "old"), dir))
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("another's"), 0o600))
		before := contents(t, dir)
		require.ErrorContains(t, Install(release("2", "new"), dir), "was not written by servingtrace", name)
		assert.Equal(t, before, contents(t, dir), name)
	}
}

func TestAnInstallFollowsNoLinkOutOfItsFolder(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(dir, packageName)))
	require.Error(t, Install(recorder.Source, dir))
	assert.Empty(t, contents(t, elsewhere))
}
