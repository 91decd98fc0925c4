package servingtraceprocessor

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
)

func newStoringFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.config.Storage = &testkit.StorageID
	return f.start()
}

func (f *fixture) storedBytes() (size int) {
	for _, value := range f.host.Data {
		size += len(value)
	}
	return size
}

// writtenBytes returns the size of the values that an action sets.
func (f *fixture) writtenBytes(action func()) (size int) {
	before := maps.Clone(f.host.Data)
	action()
	for key, value := range f.host.Data {
		if old := before[key]; old == nil || &old[0] != &value[0] {
			size += len(value)
		}
	}
	return size
}

func TestASaveCostsWhatChanged(t *testing.T) {
	costBeside := func(waitingRequests int) int {
		f := newStoringFixture(t)
		events := []event.Event{instant(event.Queued, 0, "runs"), waiting(0, 1)}
		for i := range waitingRequests {
			events = append(events, instant(event.Queued, 0, fmt.Sprint("queued ", i)), instant(event.Arrived, 0, fmt.Sprint("arrived ", i)))
			events = append(events, waiting(100, 1)) // It stays ahead of the watermark.
		}
		f.send(1, events...)
		// The first pass that leaves a request waiting changes it, by noting the queue's totals.
		f.send(4, slices.Concat(step(2, 2.6, "runs", 0), step(2.6, 3.2, "runs", 1), step(3.2, 3.9, "runs", 2))...)
		return f.writtenBytes(func() { f.send(5, step(4.1, 4.7, "runs", 3)...) })
	}
	few, many := costBeside(100), costBeside(5000)
	assert.Positive(t, few)
	assert.InDelta(t, few, many, 20)
}

// keepAnotherAlive lets time pass while the processor hears of an instance of another name.
func (f *fixture) keepAnotherAlive(duration time.Duration) {
	f.instance, f.shared = "other", false
	for began := time.Now(); time.Since(began) < duration; time.Sleep(30 * time.Second) {
		require.NoError(f.t, f.running.ConsumeTraces(f.t.Context(), f.batch("other", 0)))
	}
}

func TestAVanishedInstanceWithoutOpenRequestsIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newStoringFixture(t)
		f.keepAnotherAlive(time.Minute)
		keys := len(f.host.Data)
		f.instance = "vanishes"
		f.send(9, served()...)
		require.Len(t, f.Spans().Named("request"), 1)
		require.Greater(t, len(f.host.Data), keys)

		f.keepAnotherAlive(instance.AbandonAfter + time.Minute)
		assert.Len(t, f.host.Data, keys)
	})
}

func TestAVanishedInstanceSendsWhatWasPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newStoringFixture(t)
		f.shared = true
		f.send(9, served()...)
		require.Zero(t, f.Count(), "it waits for more senders")

		f.keepAnotherAlive(instance.AbandonAfter + time.Minute)
		require.Len(t, f.Spans().Named("request"), 1)
		assert.Equal(t, semconv.Completed, f.Spans().Requests("a")[0].Attrs[semconv.Outcome])
	})
}

func TestANamedInstanceDoesNotGrowWithItsPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newStoringFixture(t)
		f.shared = true
		const lifetime = 120
		var sizes []int
		for pod := range 120 {
			name, born := fmt.Sprintf("pod-%03d", pod), float64(pod*lifetime)
			process := *engine
			process.Host, process.PID = name, int64(1000+pod)
			events := from(&process, served()...)
			for i := range events {
				events[i].Move(time.Duration(born) * time.Second)
			}
			for second := 0; second < lifetime; second += 2 {
				require.NoError(t, f.running.ConsumeTraces(t.Context(), f.batch(name, born+float64(second), events...)))
				events = nil
				time.Sleep(2 * time.Second)
			}
			sizes = append(sizes, f.storedBytes())
		}
		assert.Len(t, f.Spans().Named("request"), len(sizes))
		assert.InEpsilon(t, sizes[len(sizes)/2], sizes[len(sizes)-1], 0.02)
	})
}
