package version_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/version"
)

func TestTheWheelAndTheCollectorHaveTheSameNumber(t *testing.T) {
	for file, line := range map[string]string{
		"recorder/pyproject.toml": `version = "` + version.Number + `"`,
		"builder-config.yaml":     `  version: ` + version.Number,
	} {
		text, err := os.ReadFile("../../" + file)
		require.NoError(t, err)
		assert.Contains(t, string(text), "\n"+line+"\n", file)
	}
}
