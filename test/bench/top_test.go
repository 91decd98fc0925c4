//go:build e2e && linux

package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/servingtrace/servingtrace/internal/testkit/busy"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// BenchmarkTopBesideABusyServer gives the share of a core that top takes in a terminal, once it has started.
func BenchmarkTopBesideABusyServer(b *testing.B) {
	const settling, measuring = 15 * time.Second, 45 * time.Second
	var cpu time.Duration
	var peak float64
	for b.Loop() {
		dir, l := b.TempDir(), busy.Usual(*seed, settling+measuring)
		l.Live, l.Cut = true, true
		var server sync.WaitGroup
		server.Go(func() {
			_, err := l.Write(dir)
			assert.NoError(b, err)
		})
		pid := startInTerminal(b, exec.Command(rig.InCheckout(b, "bin/servingtrace"), "top", dir))
		time.Sleep(settling)
		before := cpuTime(b, processClock(pid))
		server.Wait()
		cpu += cpuTime(b, processClock(pid)) - before
		peak = max(peak, peakMB(pid))
		require.Positive(b, peak, "top has ended")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*cpu.Seconds()/measuring.Seconds()/float64(b.N), "%-of-a-core")
	b.ReportMetric(peak, "peak-MB")
}

// processClock is what clock_getcpuclockid gives on Linux.
func processClock(pid int) int32 { return ^int32(pid)<<3 | 2 }

func startInTerminal(b *testing.B, command *exec.Cmd) (pid int) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(b, err)
	fd := int(screen.Fd())
	require.NoError(b, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(b, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 160}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	require.NoError(b, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(b, err)
	defer terminal.Close()

	command.Stdin, command.Stdout, command.Stderr = terminal, terminal, terminal
	command.Env = append(os.Environ(), "TERM=xterm-256color")
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(b, command.Start())
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	b.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = screen.Close()
	})
	return command.Process.Pid
}
