//go:build e2e

// Package e2e tests the built binaries against real back ends on loopback.
package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// collectorCommand runs a collector on a config in the checkout, with its own metrics off.
func collectorCommand(t testing.TB, binary, config string, environment ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(binary, "--config", rig.InCheckout(t, config), "--set", "service::telemetry::metrics::level=none")
	command.Env = append([]string{"STATE_DIR=" + t.TempDir()}, environment...)
	return command
}

// requireMainJob runs a collector on a recording, and holds what the collector's
// own otlp receiver gets against the ground truth.
func requireMainJob(t *testing.T, binary, protocol string, adjust func(*exec.Cmd)) *rig.Process {
	t.Helper()
	var sink testkit.Sink
	address := testkit.FreeAddress(t)
	testkit.StartOTLP(t, map[string]string{"grpc": "grpc", "http/protobuf": "http"}[protocol], map[string]any{"endpoint": address}, &sink)
	command := collectorCommand(t, binary, "deploy/collector.yaml",
		"PROF_DIR="+testkit.Prof(t, "serve-chunked"), "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+address, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
	adjust(command)
	collector := rig.Start(t, command)
	require.Eventually(t, func() bool { return sink.Count() > 0 }, rig.Patience, rig.Tick)
	collector.Terminate(t)
	testkit.CheckRecording(t, "serve-chunked", sink.Spans())
	return collector
}

func TestTheCollectorSendsOverBothOTLPProtocols(t *testing.T) {
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		requireMainJob(t, rig.InCheckout(t, "bin/otelcol-servingtrace"), protocol, func(*exec.Cmd) {})
	}
}

func TestAUserInTheFilesGroupNeedsOnlyReadAccess(t *testing.T) {
	testkit.Need(t, os.Geteuid() == 0, "root, to start a process as another user")
	const user, engineGroup = 65532, 4242
	dir, err := os.MkdirTemp("", "servingtrace")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	for name, from := range map[string]string{"bin": rig.InCheckout(t, "bin"), "deploy": rig.InCheckout(t, "deploy"), "prof": testkit.Prof(t, "serve-chunked")} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(from)))
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		require.NoError(t, err)
		require.NoError(t, os.Chown(path, 0, engineGroup))
		if filepath.Ext(entry.Name()) == ".db" {
			return os.Chmod(path, 0o640)
		}
		return os.Chmod(path, 0o750)
	}))
	private, state := filepath.Join(dir, "prof", "ms_service_private-1.db"), filepath.Join(dir, "state")
	require.NoError(t, os.WriteFile(private, nil, 0o600))
	require.NoError(t, os.Mkdir(state, 0o700))
	require.NoError(t, os.Chown(state, user, user))

	collector := requireMainJob(t, filepath.Join(dir, "bin", "otelcol-servingtrace"), "grpc", func(command *exec.Cmd) {
		command.Dir, command.Args[2] = dir, filepath.Join(dir, "deploy", "collector.yaml")
		command.Env = append(command.Env, "PROF_DIR="+filepath.Join(dir, "prof"), "STATE_DIR="+state)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{engineGroup}}}
	})
	assert.Regexp(t, "ms_service_private-1.db.*permission denied", collector.Log())
}
