//go:build e2e && linux

package soak

import (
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
		process := victim.Start(t).Process
		// Chance alone would rarely hit the moments around a delivery, so two kills in three aim at them.
		switch delay := upTo(random, 3*time.Millisecond); kill % 3 {
		case 0:
			time.Sleep(upTo(random, 3*time.Second))
			require.True(t, process.Running(), "the collector has exited by itself")
		case 1:
			onNthDelivery(t, backend, 1+random.IntN(8), process.Kill)
		case 2:
			onNthDelivery(t, backend, 1+random.IntN(8), func() { time.AfterFunc(delay, process.Kill) })
			time.Sleep(delay)
		}
		process.Kill()
	}
	victim.Start(t).AwaitStatus(t, rig.OK)
	engine.finish(t)

	want := exported(t, dir)
	calmBackend.requireSpans(t, want, calm)
	backend.requireSpans(t, want, victim)
	assert.Positive(t, backend.repeats(), "no kill fell between a delivery and its saving")
	t.Logf("%d kills: %d requests, %d spans, %d identical repeats", kills, len(want.Named("request")), len(want), backend.repeats())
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
