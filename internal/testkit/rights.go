package testkit

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Need skips a test on a machine that lacks a right or a tool. With CI=true it fails
// the test instead, so that CI cannot pass without running it.
func Need(t testing.TB, available bool, what string) {
	t.Helper()
	if available {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("this test must run in CI, and needs", what)
	}
	t.Skip("this test needs", what) //nolint:forbidigo // The one way to skip.
}

// DropRoot makes file permissions count for the rest of a test, also when root runs it.
// The whole process then acts as an ordinary user who owns dir, a folder from t.TempDir.
// The test must not be parallel.
func DropRoot(t testing.TB, dir string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	require.NoError(t, filepath.WalkDir(filepath.Dir(dir), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, -1)
	}))
	require.NoError(t, syscall.Seteuid(nobody))
	t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
}
