//go:build e2e && linux

package soak

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestKillsChangeNoSpan(t *testing.T) {
	t.Parallel()
	dir, random, kills := t.TempDir(), newRandom(1), size(15, 200)
	backend, calmBackend := startBackend(t), startBackend(t)
	calm := rig.NewCollector(t, dir, calmBackend.address, "sidecar.yaml").Start(t)
	victim := rig.NewCollector(t, dir, backend.address, "sidecar.yaml")
	engine := replayInTurns(t, dir, "serve-basic", "serve-preempt", "serve-async", "serve-mp", "serve-chunked", "serve-dp", "serve-basic-mstx", "serve-spec")

	for kill := range kills {
		startAndKill(t, victim, backend, random, kill%3, 3*time.Second)
	}
	victim.Start(t).AwaitStatus(t, rig.OK)
	engine.finish(t)

	want := exported(t, dir)
	calmBackend.requireSpans(t, want, calm)
	backend.requireSpans(t, want, victim)
	assert.Positive(t, backend.repeats(), "no kill fell between a delivery and its saving")
	t.Logf("%d kills: %d requests, %d spans, %d identical repeats", kills, len(want.Named("request")), len(want), backend.repeats())
}

// startAndKill kills a collector within a while of its start. Chance alone would rarely hit the
// moments around a delivery, so the aims 1 and 2 are just before and just after its answer.
func startAndKill(t *testing.T, victim *rig.Collector, b *backend, random *rand.Rand, aim int, within time.Duration) {
	t.Helper()
	process := victim.Start(t).Process
	switch delay := upTo(random, 3*time.Millisecond); aim {
	case 0:
		time.Sleep(upTo(random, within))
		require.True(t, process.Running(), "the collector has exited by itself")
	case 1:
		onNthDelivery(t, b, 1+random.IntN(4), process.Kill)
	case 2:
		onNthDelivery(t, b, 1+random.IntN(4), func() { time.AfterFunc(delay, process.Kill) })
		time.Sleep(delay)
	}
	process.Kill()
}

// onNthDelivery acts when the back end has stored a request and not yet answered it.
func onNthDelivery(t *testing.T, b *backend, n int, act func()) {
	t.Helper()
	turns, acted := make(chan int, n), make(chan struct{})
	for turn := range n {
		turns <- turn + 1
	}
	close(turns)
	b.behave(func(take func()) error {
		if take(); <-turns == n {
			act()
			close(acted)
		}
		return nil
	})
	defer b.behave(nil)
	select {
	case <-acted:
	case <-time.After(rig.Patience):
		t.Fatal("the restarted collector delivers nothing")
	}
}
