package follow

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func TestTheStoredFieldsKeepTheirNamesAndNumbers(t *testing.T) {
	testkit.RequireGolden(t, "testdata/stored-fields.txt", testkit.StoredFields(storedInstance{}, storedFile{}))
}

func openAnything(string, bool) (source.File, bool) { return &fakeFile{}, true }

func restored(t *testing.T, parts state.Changes) *instance {
	t.Helper()
	record := state.Record{}
	for name, value := range parts {
		var err error
		record[name], err = state.Encode(value)
		require.NoError(t, err)
	}
	in, err := restoreInstance(record, &Settings{Open: openAnything})
	require.NoError(t, err)
	return in
}

func TestEveryStoredFieldSurvivesARestart(t *testing.T) {
	var in storedInstance
	var f storedFile
	testkit.FillEveryField(&in)
	testkit.FillEveryField(&f)
	parts := state.Changes{instancePart: in, filePart(f.Number): f}
	assert.Equal(t, parts, restored(t, parts).parts())
}

func TestFilesKeepTheirOrderOverARestart(t *testing.T) {
	parts := state.Changes{instancePart: storedInstance{}}
	var want, got []int
	for number := 1; number <= 12; number++ {
		parts[filePart(number)] = storedFile{Number: number}
		want = append(want, number)
	}
	for _, f := range restored(t, parts).files {
		got = append(got, f.number)
	}
	assert.Equal(t, want, got)
}

// format2Fixture was written by the release that had format 2. Value is what it was given to
// store, from testkit.FillEveryField, and Data its storage afterwards.
type format2Fixture struct {
	Value json.RawMessage
	Data  map[string][]byte
}

func loadFormat2(t *testing.T) (fixture format2Fixture, old instanceV2) {
	t.Helper()
	data, err := os.ReadFile("testdata/format-2.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &fixture))
	require.NoError(t, state.Part(fixture.Data["Receiver/instance/text 2"]).DecodeFormat2(&old))
	return fixture, old
}

func TestFormat2IsReadWithEveryField(t *testing.T) {
	fixture, old := loadFormat2(t)
	read, err := json.Marshal(old)
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture.Value), string(read))
}

func TestTheMigrationDropsNoField(t *testing.T) {
	_, old := loadFormat2(t)
	whole := old.parts()
	testkit.EachField(&old, func(path string) {
		assert.False(t, reflect.DeepEqual(whole, old.parts()), "%s is dropped", path)
	})
}

func TestTheMigrationPutsEachFieldInItsPlace(t *testing.T) {
	fixture, _ := loadFormat2(t)
	host := testkit.NewHost()
	host.Data = fixture.Data
	var in *instance
	require.NoError(t, openStore(t, host).Open(t.Context(), migrateFormat2, func(records map[string]state.Record) (err error) {
		in, err = restoreInstance(records["text 2"], &Settings{Open: openAnything})
		return err
	}))
	text, err := json.MarshalIndent(in.parts(), "", " ")
	require.NoError(t, err)
	testkit.RequireGolden(t, "testdata/format-2-migrated.json", string(text)+"\n")
}
