package integration_test

import (
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func seeded(name string, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), stream))
}

func forEachRecording(t *testing.T, test func(t *testing.T, name string, want testkit.Spans)) {
	for _, name := range testkit.Recordings(t, "*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, derive(t, testkit.Prof(t, name)))
		})
	}
}

func TestSameSpansForAnyBatchSize(t *testing.T) {
	forEachRecording(t, func(t *testing.T, name string, want testkit.Spans) {
		random := seeded(name, 0)
		sizes := []int{20 + random.IntN(100), 100 + random.IntN(1000), 1 << 20}
		if len(want) < 500 {
			sizes = append(sizes, 1, 2+random.IntN(8))
		}
		for _, size := range sizes {
			job := offline.NewJob(testkit.Prof(t, name))
			job.Receiver.BatchRows = size
			got := run(t, job)
			testkit.RequireSame(t, want, got)
			require.Len(t, got.Names(), len(want))
		}
	})
}

func randomize(c *collector, random *rand.Rand) {
	c.receiver.BatchRows = 20 + random.IntN(500)
	c.receiver.PollInterval = time.Duration(30+random.IntN(1500)) * time.Millisecond
}

// The rows reach the files up to 0.9 s after their end, within the lateness of 1 s.
const maxCommitDelay = 900 * time.Millisecond

func TestSameSpansForAnyPollTiming(t *testing.T) {
	forEachRecording(t, func(t *testing.T, name string, want testkit.Spans) {
		processes, random, dir := testkit.Load(t, name), seeded(name, 1), t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(dir)
			randomize(c, random)
			c.start(t)
			require.NoError(t, testkit.Replay(dir, processes, random, maxCommitDelay))
			c.stop(t)
			testkit.RequireSame(t, want, c.sink.Spans())
			assert.Equal(t, len(want), c.sink.Count())
		})
	})
}

// faults fails sends and saves at random. A crash fails all of them until the restart.
type faults struct {
	mutex   sync.Mutex
	random  *rand.Rand
	off     atomic.Bool
	crashed atomic.Bool
}

func (f *faults) strike() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	roll := f.random.IntN(100)
	if !f.off.Load() && roll < 8 {
		f.crashed.Store(true)
	}
	if f.crashed.Load() || (!f.off.Load() && roll < 16) {
		return errors.New("a fault")
	}
	return nil
}

func TestSameSpansThroughCrashesAndFailures(t *testing.T) {
	var crashes atomic.Int64
	t.Cleanup(func() { assert.Greater(t, crashes.Load(), int64(20)) })
	forEachRecording(t, func(t *testing.T, name string, want testkit.Spans) {
		processes, random, dir := testkit.Load(t, name), seeded(name, 2), t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(dir).withStorage()
			f := &faults{random: seeded(name, 3)}
			c.host.BeforeWrite = f.strike
			var err error
			c.next, err = consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
				if err := f.strike(); err != nil {
					return err
				}
				// The back end can also take the spans, and its answer be lost.
				return errors.Join(c.sink.ConsumeTraces(ctx, traces), f.strike())
			})
			require.NoError(t, err)
			restart := func() {
				c.kill()
				f.off.Store(true)
				f.crashed.Store(false)
				randomize(c, random)
				c.start(t)
			}
			restart()

			replayed := make(chan error, 1)
			go func() { replayed <- testkit.Replay(dir, processes, seeded(name, 4), maxCommitDelay) }()
			for len(replayed) == 0 {
				f.off.Store(false)
				if time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond); f.crashed.Load() {
					crashes.Add(1)
					restart()
				}
			}
			require.NoError(t, <-replayed)
			f.crashed.Store(true)
			restart()
			time.Sleep(pastTimeout)
			c.stop(t)
			testkit.RequireSame(t, want, c.sink.Spans())
		})
	})
}
