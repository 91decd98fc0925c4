package servingtracereceiver

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheEnvironmentNamesTheServiceAndAddsAttributes(t *testing.T) {
	const others = "team=a%2Cb,broken,host.name=laptop,serving.engine=other"
	for want, given := range map[string]struct{ setting, name, attributes string }{
		"vllm":      {attributes: others},
		"attribute": {attributes: others + ",service.name=attribute"},
		"name":      {name: "name", attributes: others + ",service.name=attribute"},
		"setting":   {setting: "setting", name: "name", attributes: others},
	} {
		t.Setenv("OTEL_SERVICE_NAME", given.name)
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", given.attributes)
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			writePart(t, dir, 1)
			f := newFixture(t, dir)
			f.config.ServiceName = given.setting
			f.start()
			settle()
			require.NotEmpty(t, f.sent())
			assert.Equal(t, map[string]any{"service.name": want, "serving.engine": "vllm", "team": "a,b"},
				f.sent()[0].Resource.AsRaw())
			assert.Equal(t, 1, f.logs.FilterMessageSnippet("OTEL_RESOURCE_ATTRIBUTES").Len())
		})
	}
}

func TestAFolderIsALossOnlyOnceItHasExisted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "later")
		f := newFixture(t, dir)
		f.start()
		settle()
		assert.Equal(t, 1, f.logs.FilterMessage("This path holds no recording so far").Len())

		require.NoError(t, os.Mkdir(dir, 0o700))
		writePart(t, dir, 1)
		settle()
		assert.Contains(t, f.names(), "1")
		assert.Empty(t, f.skippedPaths())

		require.NoError(t, os.RemoveAll(dir))
		settle()
		assert.NotEmpty(t, f.skippedPaths())
	})
}
