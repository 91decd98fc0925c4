package format2

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// everyField was written by the release that had format 2, from an instance that
// testkit.FillEveryField had filled. Fields lists the fields as that release named them.
type everyField struct {
	Fields []string
	Record state.Part
}

func loadEveryField(t *testing.T) (fixture everyField, old Instance) {
	t.Helper()
	data, err := os.ReadFile("testdata/every-field.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &fixture))
	require.NoError(t, fixture.Record.DecodeFormat2(&old))
	for pid := range old.Requests.Queues {
		old.Engines[0].Process.PID = pid // Every queue is a scheduler's.
	}
	return fixture, old
}

func TestEveryFieldOfTheReleaseIsRead(t *testing.T) {
	fixture, old := loadEveryField(t)
	var read []string
	testkit.EachField(&old, func(path string) { read = append(read, path) })
	slices.Sort(read)
	assert.Equal(t, fixture.Fields, slices.Compact(read))
}

func TestTheMigrationDropsOnlyWhatWasNeverInUse(t *testing.T) {
	_, old := loadEveryField(t)
	old.Pending[0].Members.Entries = []byte{0} // Its named work would say the same as HandsOver.
	whole, err := old.migrate()
	require.NoError(t, err)
	const verdict = "Engines.Open.Verdict"
	var dropped []string
	testkit.EachField(&old, func(path string) {
		if strings.HasPrefix(path, verdict) {
			path = verdict
		}
		if parts, err := old.migrate(); err == nil && reflect.DeepEqual(whole, parts) {
			dropped = append(dropped, path)
		}
	})
	// types.go says why these have no successor.
	assert.Equal(t, []string{"Engines.Open.Start", "Engines.Open.End", verdict, "Engines.AwaitsRemote"}, slices.Compact(dropped))
}

func TestTheMigrationPutsEachFieldInItsPlace(t *testing.T) {
	_, old := loadEveryField(t)
	parts, err := old.migrate()
	require.NoError(t, err)
	text, err := json.MarshalIndent(parts, "", " ")
	require.NoError(t, err)
	testkit.RequireGolden(t, "testdata/every-field-migrated.json", string(text)+"\n")
}

func TestPendingMembersKeepTheirCounts(t *testing.T) {
	_, old := loadEveryField(t)
	old.Engines[0].HandsOver = false
	firstMembers := func() []event.Member {
		parts, err := old.migrate()
		require.NoError(t, err)
		pending := parts[stored.PendingPart.Name(1)].(stored.Pending)
		events, err := pending.Events.Restore()
		require.NoError(t, err)
		return slices.Collect(events[0].Members.All())
	}
	want := event.Bare([]byte("a"))
	want.Work, want.OutputLength = event.Decoding, 3
	want.Scheduled, want.Prompt, want.Computed = 4, 5, 6
	assert.Equal(t, []event.Member{want, event.Bare([]byte("b"))}, firstMembers())

	// Where the work is not named, the same number counts steps.
	const workOffset = 5
	old.Pending[0].Members.Entries[workOffset] = 0
	want.Work, want.OutputLength, want.StepIndex = event.Unnamed, event.Unknown, 3
	assert.Equal(t, want, firstMembers()[0])
}
