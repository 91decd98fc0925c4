//go:build e2e && linux

package soak

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// maxCommitDelay gives the real writer's mean of 54 ms between commits.
const maxCommitDelay = 108 * time.Millisecond

// extent returns the earliest and the latest end of a row.
func extent(processes []testkit.Process) (first, last int64) {
	first = math.MaxInt64
	for _, p := range processes {
		for _, row := range p.Rows {
			first, last = min(first, row.End), max(last, row.End)
		}
	}
	return first, last
}

// looped repeats a recording, with new request ids, until it lasts as long as asked. It begins now.
func looped(recording []testkit.Process, atLeast time.Duration) []testkit.Process {
	first, last := extent(recording)
	now, period := time.Now().UnixNano(), last-first+int64(100*time.Millisecond)
	processes := slices.Clone(recording)
	for i, p := range recording {
		processes[i].Rows = nil
		for offset := int64(0); offset < int64(atLeast); offset += period {
			shift := now + offset - first
			for _, row := range p.Rows {
				if row.End += shift; row.Start != 0 { // Zero stands for a start that the profiler lost.
					row.Start += shift
				}
				row.Text = strings.ReplaceAll(row.Text, "cmpl-", fmt.Sprintf("cmpl-%d-", (now+offset)/1e6))
				processes[i].Rows = append(processes[i].Rows, row)
			}
		}
	}
	return processes
}

// engine writes profiler files from the test's process. The collector is
// another, so a lock that it took would fail a commit.
type engine struct {
	stopping atomic.Bool
	done     chan error
}

func startEngine(t testing.TB, write func(*engine) error) *engine {
	e := &engine{done: make(chan error, 1)}
	go func() {
		e.done <- write(e)
		close(e.done)
	}()
	t.Cleanup(func() {
		e.stopping.Store(true)
		<-e.done
	})
	return e
}

// replay writes processes once.
func replay(t *testing.T, dir string, processes []testkit.Process) *engine {
	return startEngine(t, func(*engine) error { return testkit.Replay(dir, processes, newRandom(0), maxCommitDelay) })
}

// replayInTurns restarts the engine with one recording after another, until it is stopped.
func replayInTurns(t *testing.T, dir string, names ...string) *engine {
	var recordings [][]testkit.Process
	for _, name := range names {
		recordings = append(recordings, testkit.Load(t, name))
	}
	return startEngine(t, func(e *engine) (err error) {
		random := newRandom(0)
		for run := 0; err == nil && !e.stopping.Load(); run++ {
			processes := looped(recordings[run%len(recordings)], 3*time.Second)
			err = testkit.Replay(filepath.Join(dir, fmt.Sprint("run-", run)), processes, random, maxCommitDelay)
		}
		return err
	})
}

// finish waits for the end of the recording under way, and requires that no commit failed.
func (e *engine) finish(t testing.TB) {
	t.Helper()
	e.stopping.Store(true)
	require.NoError(t, <-e.done)
}
