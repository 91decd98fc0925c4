package instance_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func (r *rig) journalLength() int {
	batches, err := stored.Decode[stored.Batch](r.record, stored.JournalPart)
	require.NoError(r.t, err)
	return len(batches)
}

func TestACrashWithAJournalChangesNoSpanAndRepeatsNone(t *testing.T) {
	for seed := range uint64(3) {
		events, random := unrulyEvents(seed), rand.New(rand.NewPCG(seed, 2))
		var longest, replayed int
		got := deriveInBatches(t, events, 17, func(r *rig) {
			r.env.Journals = true // From the first restart on.
			r.save()
			longest = max(longest, r.journalLength())
			if random.IntN(12) == 0 {
				replayed += r.journalLength()
				r.restart()
			}
		})
		want := deriveInBatches(t, events, 1000, func(*rig) {})
		testkit.RequireSame(t, want, got)
		assert.Len(t, got, len(want))
		assert.Equal(t, 16, longest)
		assert.Greater(t, replayed, 50)
	}
}

// journalingRig has stored a checkpoint, and then each of ten queued requests as a batch.
func journalingRig(t *testing.T) *rig {
	r := newRig(t)
	r.env.Journals = true
	r.Instance = instance.New(event.Header{}, r.env)
	for i := range int64(11) {
		r.send("a", i+1, event.Event{Kind: event.Queued, End: (i + 1) * ms, Name: fmt.Sprint(i), Process: process(1, 0)})
		r.save()
	}
	require.Equal(t, 10, r.journalLength())
	return r
}

func TestOtherSettingsAfterACrashLoseNoRequest(t *testing.T) {
	r := journalingRig(t)
	r.env.MaxOpenRequests = 4
	r.restart()
	r.end()
	assert.Len(t, r.spans().Named("request"), 11)
}

func TestACheckpointEmptiesTheJournal(t *testing.T) {
	r := journalingRig(t)
	require.True(t, r.Checkpoint())
	r.save()
	assert.Zero(t, r.journalLength())
	r.restart()
	assert.Equal(t, 11, r.OpenRequests())
}

func TestAJournalWithAHoleIsDamaged(t *testing.T) {
	r := journalingRig(t)
	delete(r.record, stored.JournalPart.Name(3))
	_, err := instance.Restore(r.record, r.env, r.out)
	assert.ErrorIs(t, err, state.ErrDamaged)
}
