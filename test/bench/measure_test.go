//go:build e2e && linux

// Package bench measures the built command against the cost of merely reading its input, and against an earlier release.
package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var sqlite = flag.String("sqlite", "sqlite3", "the SQLite shell")

// cost is what some runs of a program took together.
type cost struct {
	cpu, wall time.Duration
	peakMB    float64
}

func (c *cost) over(other cost) float64 { return c.cpu.Seconds() / other.cpu.Seconds() }

func (c *cost) run(b *testing.B, name string, args ...string) {
	b.Helper()
	start := time.Now()
	p := rig.Start(b, exec.Command(name, args...))
	// The peak that wait reports includes this process's own, from before the exec.
	for ; p.Running(); time.Sleep(5 * time.Millisecond) {
		c.peakMB = max(c.peakMB, peakMB(p.Process.Pid))
	}
	require.True(b, p.ProcessState.Success(), p.Log())
	c.wall += time.Since(start)
	c.cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

func (c *cost) servingtrace(b *testing.B, args ...string) {
	b.Helper()
	c.run(b, rig.InCheckout(b, "bin/servingtrace"), args...)
}

// peakMB returns a process's highest RSS so far, or zero if it has ended.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// scan is the floor: C SQLite reading each row's text, or Go checking that JSON is valid, and nothing more.
func (c *cost) scan(b *testing.B, dir string) {
	b.Helper()
	require.NoError(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		switch filepath.Ext(path) {
		case ".db":
			c.run(b, *sqlite, "file:"+path+"?immutable=1", "SELECT sum(length(args)) FROM slice")
		case ".jsonl", ".json":
			c.scanJSON(b, path)
		}
		return err
	}))
}

func (c *cost) scanJSON(b *testing.B, path string) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, valid := cpuTime(b, unix.CLOCK_THREAD_CPUTIME_ID), true
	if filepath.Ext(path) == ".json" {
		text, err := os.ReadFile(path)
		require.NoError(b, err)
		valid = json.Valid(text)
	} else {
		file, err := os.Open(path)
		require.NoError(b, err)
		defer file.Close()
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 1<<16), 1<<24); lines.Scan(); {
			valid = json.Valid(lines.Bytes()) && valid
		}
		require.NoError(b, lines.Err())
	}
	c.cpu += cpuTime(b, unix.CLOCK_THREAD_CPUTIME_ID) - before
	require.True(b, valid, path)
}

func cpuTime(b *testing.B, clock int32) time.Duration {
	var now unix.Timespec
	require.NoError(b, unix.ClockGettime(clock, &now))
	return time.Duration(now.Nano())
}
