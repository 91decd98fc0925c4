package testkit

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// RequireGolden fails the test unless a file holds the text. With UPDATE_GOLDEN=1
// in the environment it writes the file first, for a change that is meant.
func RequireGolden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") == "1" {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), text, "if the change is meant, run this test with UPDATE_GOLDEN=1")
}
