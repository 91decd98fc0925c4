package servingtracereceiver

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/confmaptest"
)

func loadConfig(t *testing.T, name string) *Config {
	t.Helper()
	all, err := confmaptest.LoadConf(filepath.Join("testdata", "config.yaml"))
	require.NoError(t, err)
	section, err := all.Sub(name)
	require.NoError(t, err)
	config := createDefaultConfig().(*Config)
	require.NoError(t, section.Unmarshal(config))
	return config
}

func TestAFullConfigLoads(t *testing.T) {
	config := loadConfig(t, "full")
	require.NoError(t, confmap.Validate(config))
	assert.Equal(t, "file_storage", config.Storage.String())
	assert.Equal(t, map[string]time.Duration{"decode-0.pods": -12 * time.Millisecond}, config.ClockOffsets)
}

func TestEachWrongSettingIsNamed(t *testing.T) {
	err := confmap.Validate(loadConfig(t, "wrong"))
	for _, setting := range []string{"paths", "start_at", "poll_interval", "lateness", "batch_rows", "shutdown_timeout"} {
		assert.ErrorContains(t, err, setting+":")
	}
}
