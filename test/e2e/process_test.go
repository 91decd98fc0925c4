//go:build e2e

// Package e2e tests the built binaries against real back ends on loopback.
package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

const (
	patience = 2 * time.Minute
	tick     = 100 * time.Millisecond
)

func inCheckout(t testing.TB, path string) string {
	t.Helper()
	return filepath.Join(testkit.Root(t), filepath.FromSlash(path))
}

// process is a program that a test started. It is killed when the test ends.
type process struct {
	*exec.Cmd
	logPath string
	exited  chan struct{}
}

func start(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: command, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	require.NoError(t, err)
	defer log.Close()
	p.Stdout, p.Stderr = log, log
	require.NoError(t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("%s:\n%s", p.Path, p.log())
		}
	})
	return p
}

func (p *process) log() string {
	data, _ := os.ReadFile(p.logPath)
	return string(data)
}

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.exited
}

// terminate sends SIGTERM and requires a clean exit.
func (p *process) terminate(t testing.TB) {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	<-p.exited
	require.True(t, p.ProcessState.Success(), p.log())
}

// collectorCommand runs a collector on a config in the checkout, with its own metrics off.
func collectorCommand(t testing.TB, binary, config string, environment ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(binary, "--config", inCheckout(t, config), "--set", "service::telemetry::metrics::level=none")
	command.Env = append([]string{"STATE_DIR=" + t.TempDir()}, environment...)
	return command
}

// export returns the spans that the command line gives for paths.
func export(t testing.TB, binary string, args ...string) testkit.Spans {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	output, err := exec.Command(binary, append([]string{"export", "--output", path}, args...)...).CombinedOutput()
	require.NoError(t, err, string(output))
	return testkit.ReadSpans(t, path)
}
