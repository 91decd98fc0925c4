package rig

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// StandIn returns a folder to run Serve in. It has the stand-in for vLLM, and no recorder.
func StandIn(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "tests"), os.DirFS(InCheckout(t, "recorder/tests"))))
	return dir
}

// Serve returns the command with which the stand-in serves some requests. It fails unless vLLM would find the plugin.
func Serve(requests int) []string {
	const script = `import importlib.metadata, runpy
importlib.metadata.entry_points(group="vllm.general_plugins")["servingtrace"].load()
runpy.run_module("tests.steady", run_name="__main__")`
	return []string{"python3", "-B", "-c", script, strconv.Itoa(requests)}
}
