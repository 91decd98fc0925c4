//go:build e2e && linux

// Package soak runs the built collector for a long time, beside a live writer and
// under faults. With -short it takes under a minute.
package soak

import (
	"flag"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var seed = flag.Uint64("seed", 1, "seed of the faults and of the writer's commits")

// newRandom returns the generator for one use, so that goroutines share none.
func newRandom(use uint64) *rand.Rand { return rand.New(rand.NewPCG(*seed, use)) }

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

// size chooses between the short form and the full one.
func size[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}

// exported returns the spans of finished files, read once by the command line.
func exported(t *testing.T, args ...string) testkit.Spans {
	t.Helper()
	return rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), args...)
}

// residentMB returns a figure of /proc/PID/status: VmRSS, its peak VmHWM, or its part RssFile.
func residentMB(t testing.TB, p *rig.Process, figure string) float64 {
	t.Helper()
	_, rest, found := strings.Cut(procFile(t, p, "status"), figure+":")
	require.True(t, found, "the process has exited")
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(t, err)
	return kibibytes * 1024 / 1e6
}

// cpuTime returns the user and system time that a process has used.
func cpuTime(t testing.TB, p *rig.Process) (used time.Duration) {
	t.Helper()
	const clockTick = 10 * time.Millisecond
	_, afterName, _ := strings.Cut(procFile(t, p, "stat"), ") ")
	for _, field := range strings.Fields(afterName)[11:13] {
		ticks, err := strconv.Atoi(field)
		require.NoError(t, err)
		used += time.Duration(ticks) * clockTick
	}
	return used
}

func procPath(p *rig.Process, name string) string {
	return "/proc/" + strconv.Itoa(p.Process.Pid) + "/" + name
}

func procFile(t testing.TB, p *rig.Process, name string) string {
	t.Helper()
	data, err := os.ReadFile(procPath(p, name))
	require.NoError(t, err)
	return string(data)
}
