package servingtraceprocessor

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestABacklogOnOneHostKeepsNoRequestOfAnotherOpen(t *testing.T) {
	f := newFixture(t).start()
	other := *engine
	other.Host = "other pod"
	f.send(0, from(&other, instant(event.Queued, 0, "vanishes"))...)
	f.send(0, instant(event.Queued, 0, "decodes"), waiting(0, 1))
	for turn := range int64(10) {
		start := float64(turn*60) + 1
		f.send(start+59, step(start, start+59, "decodes", turn)...)
	}
	assert.Len(t, f.Spans().Requests("vanishes"), 1)
}

func TestARestartDoesNotGiveAnIDBackToItsEarlierRequest(t *testing.T) {
	run := func(restart bool) testkit.Spans {
		f := newStoringFixture(t)
		// The first is answered, and waits for the engine. The second is over before that wait.
		f.send(5, slices.Concat(
			[]event.Event{instant(event.Queued, 0, "a"), instant(event.Responded, 0.1, "a"), instant(event.Queued, 1, "a")},
			step(1.1, 1.2, "a", 0), finish(1.3, "a"),
		)...)
		require.Len(t, f.Spans().Named("request"), 1)
		if restart {
			require.NoError(t, f.running.Shutdown(t.Context()))
			f.start()
		}
		f.send(100, instant(event.Released, 6, "a"))
		return f.Spans()
	}
	testkit.RequireSame(t, run(false), run(true))
}

func TestAnArrivalThatLostItsStartBeginsAtItsEnd(t *testing.T) {
	f := newFixture(t).start()
	arrival := instant(event.Arrived, -0.5, "a")
	arrival.Start = 0
	f.send(9, append(served(), arrival)...)
	assert.Equal(t, at(-0.5), f.Spans().Requests("a")[0].Start)
}
