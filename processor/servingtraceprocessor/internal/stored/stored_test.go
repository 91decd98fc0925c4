package stored

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

var partTypes = []any{Instance{}, Scheduler{}, Request{}, Call{}, Pending{}, Batch{}, CutOff{}, Ranks{}}

func TestTheStoredFieldsKeepTheirNamesAndNumbers(t *testing.T) {
	testkit.RequireGolden(t, "testdata/fields.txt", testkit.StoredFields(partTypes...))
}

// Two fields with one number, as an embedded type can bring, would not both be stored.
func TestEveryFieldSurvivesEncoding(t *testing.T) {
	for _, part := range partTypes {
		filled, decoded := reflect.New(reflect.TypeOf(part)).Interface(), reflect.New(reflect.TypeOf(part)).Interface()
		testkit.FillEveryField(filled)
		require.NoError(t, state.Renumber(filled, decoded))
		assert.Equal(t, filled, decoded)
	}
}

func TestAttributesKeepTheirTypes(t *testing.T) {
	attributes := []event.Attribute{{Key: "a", Value: int64(0)}, {Key: "b", Value: 2.0}, {Key: "c", Value: false}, {Key: "d", Value: ""}}
	var decoded Attributes
	require.NoError(t, state.Renumber(NewAttributes(attributes), &decoded))
	assert.Equal(t, attributes, decoded.Restore())
}

func TestEveryFieldOfAnEventIsStored(t *testing.T) {
	var e event.Event
	testkit.FillEveryField(&e)
	e.Process.Traits.StepEnd, e.Process.Traits.MemberCounts = event.EndsOnWorkers, event.Positions
	e.Members = new(event.ListBuilder).List(event.Bare([]byte("a")))
	saved := NewEvents([]event.Event{e})
	restored, err := saved.Restore()
	require.NoError(t, err)
	assert.Equal(t, []event.Event{e}, restored)
}

func TestStoredStepsHoldWhatTheirListsShareOnce(t *testing.T) {
	const steps, batch, idSize = 100, 50, 40
	var builders [2]event.ListBuilder
	var memos [2][batch]event.Memo
	var events []event.Event
	for step := range int64(steps) {
		for pid := range builders {
			builders[pid].BeginStep()
			for i := range batch {
				builders[pid].AddToStep(&memos[pid][i], fmt.Appendf(nil, "%d%0*d", pid, idSize-1, i), step, 1, 10, 10+step)
			}
			events = append(events, event.Event{Process: &event.Process{PID: int64(pid)}, Members: builders[pid].End()})
		}
	}
	saved := NewEvents(events)
	assert.Len(t, slices.Concat(saved.IDTables...), len(builders)*batch*(1+idSize))
	assert.Len(t, saved.Processes, len(builders))
	for _, later := range saved.Events[len(builders):] {
		require.Empty(t, later.Members.Entries)
	}
	restored, err := saved.Restore()
	require.NoError(t, err)
	assert.Equal(t, events, restored)
}

func TestASourceOfALaterVersionIsRefused(t *testing.T) {
	_, err := Process{Traits: Traits{StepEnd: 200}}.Restore()
	assert.ErrorIs(t, err, state.ErrNewer)
}
