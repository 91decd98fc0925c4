//go:build e2e && linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestAFullStorageDiskLosesNothing(t *testing.T) {
	t.Parallel()
	// A mount namespace needs no root, and leaves no mount behind.
	onSmallDisk := []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=16m tmpfs "$STATE_DIR" && exec "$@"`, "sh"}
	probe := exec.Command(onSmallDisk[0], append(onSmallDisk[1:], "true")...)
	probe.Env = append(os.Environ(), "STATE_DIR="+t.TempDir())
	output, err := probe.CombinedOutput()
	testkit.Need(t, err == nil, fmt.Sprintf("a user namespace, to mount a tmpfs: %v: %s", err, output))

	dir, backend := t.TempDir(), startBackend(t)
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml", "metrics.yaml")
	collector.Command = slices.Concat(onSmallDisk, collector.Command)
	collector.Environment = append(collector.Environment, "PATH="+os.Getenv("PATH"))
	collector.Start(t).AwaitStatus(t, rig.OK)
	prometheus := rig.StartPrometheus(t, collector, 2*time.Second)

	// The state's files reuse their pages, so only growth meets a full disk: fill it before the load comes.
	filler := filepath.Join(procPath(collector.Process, "root"), collector.StateDir, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 17<<20), 0o600), syscall.ENOSPC)
	engine := replayInTurns(t, dir, "serve-basic", "serve-preempt")
	assert.Contains(t, collector.AwaitStatus(t, rig.Recoverable).Error, "no space left on device")

	// Room comes back a page at a time, so that one write after another is the first to fail.
	const pages = 30
	for range pages {
		time.Sleep(size(9*time.Second, 2*time.Minute) / pages)
		info, err := os.Stat(filler)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(filler, info.Size()-int64(os.Getpagesize())))
	}
	require.NoError(t, os.Remove(filler))
	collector.AwaitStatus(t, rig.OK)
	engine.finish(t)

	want := exported(t, dir)
	prometheus.RequireTotals(t, want)
	backend.requireSpans(t, want, collector)
	t.Logf("%d spans, %d identical repeats", len(want), backend.repeats())
}

// A limit on file size fails writes at any moment, and lets a test restart the collector in between.
func TestFailingStorageLosesNothingEvenWithAKill(t *testing.T) {
	t.Parallel()
	dir, backend, random := t.TempDir(), startBackend(t), newRandom(3)
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml").Start(t)
	engine := replayInTurns(t, dir, "serve-basic", "serve-async")
	limitFiles := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(collector.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}

	rounds, failed := size(4, 60), map[string]int{}
	for round := range rounds {
		require.True(t, backend.await(backend.distinct()+1))
		// With no room the receiver fails first. With room for its file, the processor's larger one does.
		limitFiles(uint64(round%2) * receiverStateSize(t, collector))
		status := collector.AwaitStatus(t, rig.Recoverable)
		assert.Contains(t, status.Error, "file too large")
		for name, component := range status.Components["pipeline:traces"].Components {
			if component.Status == rig.Recoverable {
				failed[name]++
			}
		}
		time.Sleep(upTo(random, size(time.Second, 4*time.Second)))
		if round%4 < 2 {
			limitFiles(unix.RLIM_INFINITY)
		} else {
			collector.Kill()
			collector.Start(t)
		}
		collector.AwaitStatus(t, rig.OK)
	}
	engine.finish(t)

	want := exported(t, dir)
	backend.requireSpans(t, want, collector)
	assert.Positive(t, failed["receiver:serving_trace"])
	assert.Positive(t, failed["processor:serving_trace"])
	t.Logf("%d spells, shown by %v: %d spans, %d identical repeats", rounds, failed, len(want), backend.repeats())
}

func receiverStateSize(t *testing.T, collector *rig.Collector) uint64 {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(collector.StateDir, "receiver*"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	info, err := os.Stat(paths[0])
	require.NoError(t, err)
	return uint64(info.Size())
}
