//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

const module = "github.com/servingtrace/servingtrace"

// TestInstall builds the checkout's main branch as a user would, with git sent to
// a local clone instead of the module's home.
func TestInstall(t *testing.T) {
	dir := t.TempDir()
	run := func(name string, args ...string) {
		command := exec.Command(name, args...)
		command.Dir = dir
		command.Env = append(os.Environ(), "GOBIN="+dir, "GOPRIVATE="+module,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+dir+"/origin.git.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		output, err := command.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	run("git", "clone", "--bare", testkit.Root(t), "origin.git")

	run("go", "install", module+"/cmd/servingtrace@main")
	testkit.CheckRecording(t, "serve-basic", rig.Export(t, filepath.Join(dir, "servingtrace"), testkit.Prof(t, "serve-basic")))

	snippet, err := os.ReadFile(rig.InCheckout(t, "deploy/builder-snippet.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "manifest.yaml"), append(snippet, "dist: {name: mine, output_path: dist}\n"...), 0o600))
	run(rig.InCheckout(t, "build/tools/builder"), "--config", "manifest.yaml")
	requireMainJob(t, filepath.Join(dir, "dist", "mine"), "grpc", func(*exec.Cmd) {})
}
