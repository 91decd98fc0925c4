// Package testkit holds what the tests of several packages share: the recordings
// and their ground truth, a writer of profiler files, and fakes.
package testkit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the checkout's root folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "no go.mod above the test")
		dir = filepath.Dir(dir)
	}
}

// Recordings returns the names of the recordings in testdata that match a pattern.
func Recordings(t testing.TB, pattern string) (names []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(Root(t), "testdata", "recordings", pattern, "expected.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		names = append(names, filepath.Base(filepath.Dir(path)))
	}
	return names
}

// Path returns a file or folder of a recording.
func Path(t testing.TB, recording, name string) string {
	t.Helper()
	return filepath.Join(Root(t), "testdata", "recordings", recording, name)
}

// Prof returns a recording's profiler folder. It must not be changed, nor opened with SQLite.
func Prof(t testing.TB, recording string) string {
	t.Helper()
	return Path(t, recording, "prof")
}

// Copy returns a copy of a recording's profiler folder.
func Copy(t testing.TB, recording string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(Prof(t, recording))))
	return dir
}

// Databases returns the databases under a folder, in order of their paths.
func Databases(t testing.TB, dir string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".db" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
