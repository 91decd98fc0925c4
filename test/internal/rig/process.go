// Package rig runs the built binaries, and real back ends, on loopback.
package rig

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// Patience is how long a test waits for what must happen, and Tick how often it looks.
const (
	Patience = 2 * time.Minute
	Tick     = 100 * time.Millisecond
)

// InCheckout returns the full path of a file in the checkout.
func InCheckout(t testing.TB, path string) string {
	t.Helper()
	return filepath.Join(testkit.Root(t), filepath.FromSlash(path))
}

// Tool returns the path of a program from scripts/tool, which takes the arguments.
func Tool(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, InCheckout(t, "scripts/tool"), args...)
}

// Output runs a program that must succeed, and returns its standard output without the space around it.
func Output(t testing.TB, name string, args ...string) string {
	t.Helper()
	return OutputOf(t, exec.Command(name, args...))
}

// OutputOf is Output for a prepared command.
func OutputOf(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(t, err, "%s\n%s%s", command, output, &stderr)
	return string(bytes.TrimSpace(output))
}

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	*exec.Cmd
	log    logBuffer
	exited chan struct{}
}

// logBuffer is no file, so that a test can forbid the process to write files.
type logBuffer struct {
	mutex sync.Mutex
	data  bytes.Buffer
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.data.Write(data)
}

// Start starts a program. If the test fails, it shows the log of one that was not killed on purpose.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command, exited: make(chan struct{})}
	p.Stdout, p.Stderr = &p.log, &p.log
	require.NoError(t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		killed := !p.Running() && !p.ProcessState.Exited()
		if p.Kill(); t.Failed() && !killed {
			t.Logf("%s:\n%s", p.Path, p.Log())
		}
	})
	return p
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	p.log.mutex.Lock()
	defer p.log.mutex.Unlock()
	return p.log.data.String()
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.exited
}

// Terminate sends SIGTERM and requires a clean exit.
func (p *Process) Terminate(t testing.TB) {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatal("the process does not end on SIGTERM")
	}
	require.True(t, p.ProcessState.Success(), p.ProcessState.String())
}

// Export returns the spans that a servingtrace binary gives for the arguments.
func Export(t testing.TB, binary string, args ...string) testkit.Spans {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	output, err := exec.Command(binary, append([]string{"export", "--output", path}, args...)...).CombinedOutput()
	require.NoError(t, err, string(output))
	return testkit.ReadSpans(t, path)
}
