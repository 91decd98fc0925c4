package instance_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
)

func queuedAt(at int64) event.Event { return about(event.Queued, process(1, 0), fmt.Sprint(at), at) }

func TestTheSlowestSenderSetsThePaceUntilItEnds(t *testing.T) {
	r := newRig(t)
	r.send("slow", 5)
	r.send("fast", 100, queuedAt(10), queuedAt(20))
	assert.Zero(t, r.OpenRequests())
	r.send("slow", 15)
	assert.Equal(t, 1, r.OpenRequests())
	r.send("slow", event.EndOfTime)
	assert.Equal(t, 2, r.OpenRequests())
	assert.False(t, r.Ended())
	r.send("fast", event.EndOfTime)
	assert.True(t, r.Ended())
	assert.Len(t, r.spans().Named("request"), 2)
}

func TestASharedInstanceFirstWaitsForMoreSenders(t *testing.T) {
	r := newRig(t)
	batch := r.batch("s", 100, queuedAt(10))
	batch.Shared = true
	r.receive(batch)
	assert.Zero(t, r.OpenRequests())
}

func TestASilentSenderIsNotWaitedForBeyondTheLimit(t *testing.T) {
	r := newRig(t)
	r.env.SenderWait = time.Millisecond
	r.Instance = instance.New(event.Header{}, r.env)
	r.send("silent", 5)
	time.Sleep(2 * time.Millisecond)
	r.send("s", 100, queuedAt(10))
	assert.Equal(t, 1, r.OpenRequests())
}

func TestARepeatedBatchIsIgnored(t *testing.T) {
	r := newRig(t)
	batch := r.batch("s", 100, queuedAt(10))
	r.receive(batch)
	r.receive(batch)
	r.end()
	assert.Len(t, r.spans().Named("request"), 1)
}

func TestMissedBatchesAreCountedAndMakeTheOpenRequestsPartial(t *testing.T) {
	r := newRig(t)
	r.send("s", 10, queuedAt(10))
	r.sequences["s"] += 2
	r.send("s", 20, queuedAt(20))
	r.end()
	assert.Equal(t, instance.Tally{MissedBatches: 2}, r.tally)
	assert.Equal(t, []any{true, nil}, r.requestAttributes(semconv.Partial))
}

func TestASenderFarAheadMustSendItsBatchAgain(t *testing.T) {
	r := newRig(t)
	r.send("slow", 5)
	r.send("fast", 50, slices.Repeat([]event.Event{about(event.Load, process(1, 0), "", 10)}, 100_001)...)
	batch := r.batch("fast", 100, queuedAt(60))
	require.ErrorIs(t, r.Take(batch), instance.ErrAhead)
	r.send("slow", 100)
	assert.Zero(t, r.OpenRequests())
	r.receive(batch)
	assert.Equal(t, 1, r.OpenRequests())
}
