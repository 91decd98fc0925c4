package instance_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func TestEveryStoredFieldComesBack(t *testing.T) {
	var saved stored.Instance
	testkit.FillEveryField(&saved)
	saved.Applied = map[uint64]int{3: 1}
	pending := stored.Pending{ID: 3, Events: stored.NewEvents(life(process(1, 0), "a", 10))}
	r := newRig(t)
	store(t, r.record, state.Changes{stored.InstancePart: saved, "pending/3": pending})
	r.restart()
	assert.Equal(t, state.Changes{stored.InstancePart: saved}, r.Changes())
}

func TestRestartsChangeNoSpan(t *testing.T) {
	events := slices.Concat(life(process(1, 0), "a", 10), life(process(2, 0), "b", 15), life(process(1, 0), "c", 30))
	whole := newRig(t)
	whole.send("s", event.EndOfTime, events...)
	require.Len(t, whole.spans().Named("request"), 3)

	r := newRig(t)
	r.send("s", 1, events...)
	for watermark := range int64(50) {
		r.save()
		r.restart()
		r.send("s", 2+watermark)
	}
	r.end()
	testkit.RequireSame(t, whole.spans(), r.spans())
}

func TestPendingEventsAreStoredOnceAndDeletedWhenApplied(t *testing.T) {
	r := newRig(t)
	r.send("s", 5, queuedAt(10), queuedAt(20))
	r.save()
	assert.Contains(t, r.record, "pending/1")
	r.send("s", 10)
	assert.NotContains(t, r.Changes(), "pending/1")
	r.send("s", 20)
	r.save()
	assert.NotContains(t, r.record, "pending/1")
}

func TestAPendingPartWithoutEventsIsDamage(t *testing.T) {
	r := newRig(t)
	store(t, r.record, state.Changes{stored.InstancePart: stored.Instance{}, "pending/1": stored.Pending{ID: 1}})
	_, err := instance.Restore(r.record, r.env, r.out)
	assert.ErrorIs(t, err, state.ErrDamaged)
}
