package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnUnfinishedRunIsResumed(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "trials")
	reopen := func() *Trials[int] {
		trials, err := OpenTrials[int](folder)
		require.NoError(t, err)
		return trials
	}
	require.NoError(t, reopen().Save("a", 1))
	require.NoError(t, reopen().Save("b", 2))
	result, found := reopen().Saved("a")
	assert.True(t, found)
	assert.Equal(t, 1, result)

	require.NoError(t, reopen().Finish())
	_, found = reopen().Saved("a")
	assert.False(t, found)
	kept, err := os.ReadFile(filepath.Join(folder, resultsName))
	require.NoError(t, err)
	assert.JSONEq(t, `{"a": 1, "b": 2}`, string(kept))
}

func TestDamagedProgressIsRefused(t *testing.T) {
	for _, text := range []string{"", "null", `{"a": "b"}`} {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, progressName), []byte(text), 0o600))
		_, err := OpenTrials[int](folder)
		assert.ErrorContains(t, err, "move it away", text)
	}
}
