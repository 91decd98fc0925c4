package requests_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func TestEveryStoredFieldComesBack(t *testing.T) {
	var saved struct {
		Tracker  stored.Tracker
		Requests []stored.Request
		Calls    []stored.Call
	}
	testkit.FillEveryField(&saved)
	request, call := &saved.Requests[0], &saved.Calls[0]
	request.Serial, call.Serial, saved.Tracker.LastCallSerial = 1, 1, 1
	saved.Tracker.LastSerial = 1
	queue := &saved.Tracker.Ledgers[0]
	request.Host, request.PID = queue.Host, queue.PID
	r := newRig(event.Positions)
	r.Restore(&saved.Tracker, saved.Requests, saved.Calls)
	assert.Equal(t, saved.Tracker, r.Snapshot())

	// Only the pages that change are given out. Neither of these alters what was restored.
	r.Queue(r.about("on the same page", 1))
	r.Arrive(r.about("on the same page too", 1))
	parts := state.Changes{}
	r.AddChanges(parts)
	assert.Contains(t, parts["requests/0"].(state.Deferred)(), *request)
	assert.Contains(t, parts["calls/0"].(state.Deferred)(), *call)
}

func TestOnlyThePagesThatChangedAreSaved(t *testing.T) {
	r := newRig(event.Positions)
	for i := range 100 {
		r.Queue(r.about(fmt.Sprint(i), 10))
	}
	r.step(20, 30, prefill("40"))
	r.MarkSaved()
	r.step(30, 40, decode("40", 1)) // The others only go on waiting.
	parts := state.Changes{}
	r.AddChanges(parts)
	assert.Equal(t, []string{"requests/1"}, slices.Collect(maps.Keys(parts)))

	r.CloseAll(neverFull)
	r.AddChanges(parts)
	assert.Equal(t, state.Changes{"requests/0": nil, "requests/1": nil, "requests/2": nil, "requests/3": nil}, parts)
}
