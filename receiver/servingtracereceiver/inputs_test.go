package servingtracereceiver

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSearchSaysWhichFilesWouldBeRead(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for name, content := range map[string]string{"a.db": "", "b.json": "{}", "c.json": `{"resourceSpans":[]}`, ".d.db": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	want := []FoundFile{{Path: dir + "/a.db", IsInput: true}, {Path: dir + "/b.json"}, {Path: dir + "/c.json", IsInput: true}}
	assert.Equal(t, want, Search(dir))
	assert.ErrorIs(t, Search(dir + "/missing")[0].Err, fs.ErrNotExist)
}
