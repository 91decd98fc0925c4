package stored

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

var partTypes = []any{Instance{}, Scheduler{}, Request{}, Call{}, Pending{}, CutOff{}, Ranks{}}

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

func TestStoredEventsHoldEachIDOnce(t *testing.T) {
	const count, idSize = 1000, 40
	var events []event.Event
	for i := range 3 * count {
		id := fmt.Appendf(nil, "%0*d", idSize, i%count)
		events = append(events, event.Event{Process: &event.Process{}, Members: new(event.ListBuilder).List(event.Bare(id))})
	}
	saved := NewEvents(events)
	assert.Len(t, saved.IDs, count*(1+idSize))
	assert.Len(t, saved.Processes, 1)
	restored, err := saved.Restore()
	require.NoError(t, err)
	for i := range events {
		require.Equal(t, events[i].Members.First(), restored[i].Members.First())
	}
}

func TestASourceOfALaterVersionIsRefused(t *testing.T) {
	_, err := Process{Traits: Traits{StepEnd: 200}}.Restore()
	assert.ErrorIs(t, err, state.ErrNewer)
}
