//go:build e2e && linux

// Package bench measures the built command against the cost of merely reading its input.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// cost is what some runs of a program took together.
type cost struct {
	cpu    time.Duration
	peakMB float64
}

func (c *cost) over(other cost) float64 { return c.cpu.Seconds() / other.cpu.Seconds() }

func (c *cost) run(b *testing.B, name string, args ...string) {
	b.Helper()
	p := rig.Start(b, exec.Command(name, args...))
	// The peak that wait reports includes this process's own, from before the exec.
	for ; p.Running(); time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			var kibibytes float64
			_, _ = fmt.Sscan(rest, &kibibytes)
			c.peakMB = max(c.peakMB, kibibytes*1024/1e6)
		}
	}
	require.True(b, p.ProcessState.Success(), p.Log())
	c.cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

// scan is the floor: C SQLite reading each row's text, and nothing more.
func (c *cost) scan(b *testing.B, dir string) {
	b.Helper()
	for _, path := range testkit.Databases(b, dir) {
		c.run(b, *sqlite, "file:"+path+"?immutable=1", "SELECT sum(length(args)) FROM slice")
	}
}

func (c *cost) servingtrace(b *testing.B, args ...string) {
	b.Helper()
	c.run(b, rig.InCheckout(b, "bin/servingtrace"), args...)
}

// startSink starts a collector that takes OTLP/gRPC and keeps nothing, and returns its URL.
func startSink(b *testing.B) string {
	b.Helper()
	address := testkit.FreeAddress(b)
	rig.Start(b, exec.Command(rig.InCheckout(b, "bin/otelcol-servingtrace"), "--config", filepath.Join("testdata", "sink.yaml"),
		"--set", "receivers::otlp::protocols::grpc::endpoint="+address))
	return "http://" + address
}
