package record

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCommandGetsAbsolutePathsAndNoEmptyOne(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PYTHONPATH", "")
	t.Setenv(FolderVariable, "prof")
	s, err := NewSession("prof")
	require.NoError(t, err)
	variables := (&exec.Cmd{Env: s.Environment()}).Environ()
	assert.Subset(t, variables, []string{"PYTHONPATH=" + s.scratch, FolderVariable + "=" + s.Folder})
	assert.NotContains(t, variables, FolderVariable+"=prof")
	assert.True(t, filepath.IsAbs(s.Folder))

	require.NoError(t, s.Close(false))
	assert.NoDirExists(t, s.scratch)
	assert.NoDirExists(t, s.Folder)
	assert.DirExists(t, "prof")
}

func TestAKeptRecordingIsForTheGroupAndATemporaryOneIsPrivate(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for parent, mode := range map[string]os.FileMode{t.TempDir(): 0o750, "": 0o700} {
		s, err := NewSession(parent)
		require.NoError(t, err)
		require.NoError(t, s.Close(true))
		info, err := os.Stat(s.Folder)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}
}
