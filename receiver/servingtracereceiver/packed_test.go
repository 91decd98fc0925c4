package servingtracereceiver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACollectorLeavesPackedFilesAloneAndSaysSoOnce(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		for _, name := range []string{"prof.tar.gz", "a.pt.trace.json.xz"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("packed"), 0o600))
		}
		f.start()
		settle()
		settle()
		skipped := f.logs.FilterMessage("Skipped a path").All()
		require.Len(t, skipped, 2)
		assert.Contains(t, skipped[0].ContextMap()["error"], "servingtrace export")
		assert.Empty(t, f.sent())
	})
}
