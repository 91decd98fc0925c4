package msprof

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func write(t *testing.T, dir string, p testkit.Process) *File {
	t.Helper()
	w, err := p.Create(dir)
	require.NoError(t, err)
	require.NoError(t, w.Append(p.Rows...))
	require.NoError(t, w.Conn.Close())
	return Open(w.Path, vocabulary.Options{})
}

// responses returns a front end with one row for each id, a millisecond apart.
func responses(ids ...string) testkit.Process {
	p := testkit.Process{Host: "pod", PID: 10, Parent: 1}
	for i, id := range ids {
		p.Add("httpRes", float64(i+1), float64(i+1), `{"rid": %q, "recvTokenSize=": 1}`, id)
	}
	return p
}

func rowAt(position int64) source.Cursor {
	return source.Cursor{Position: position, End: testkit.At(float64(position))}
}

// read returns for each record its event's name, or its error.
func read(f *File, after source.Cursor, limit int) (got []any, err error) {
	err = f.Read(source.Request{Engine: engine.VLLM.Name, After: after, Limit: limit}, func(r source.Record) {
		if r.Err != nil {
			got = append(got, r.Err)
		} else {
			got = append(got, r.Events[0].Name)
		}
	})
	return got, err
}

func TestAFileSaysWhoWroteItAndHowFarItReaches(t *testing.T) {
	run := t.TempDir()
	p := responses("a", "b", "c")
	p.Meta = map[string]string{"dpRankId": "3"}
	d, err := write(t, filepath.Join(run, subfolder), p).Describe()
	require.NoError(t, err)
	assert.Equal(t, event.Process{Host: "pod", PID: 10, Parent: 1, Rank: "3"}, d.Process)
	assert.Equal(t, run, d.Run)
	assert.Equal(t, []source.Extent{{First: rowAt(1), Last: rowAt(3)}, {}}, d.Streams)
}

func TestTheEngineIsToldFromTheRowsAndAnIdleProcessFromTheName(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 1)
	d, err := write(t, t.TempDir(), v.Engine).Describe()
	require.NoError(t, err)
	assert.Equal(t, engine.VLLM.Name, d.Engine)

	d, err = write(t, t.TempDir(), v.Worker).Describe()
	require.NoError(t, err)
	assert.Empty(t, d.Engine)
	assert.Equal(t, v.Worker.PID, d.Process.PID)
}

func TestReadingGoesOnFromACursorUnlessItsRowHasChanged(t *testing.T) {
	f := write(t, t.TempDir(), responses("a", "b", "c", "d"))
	got, err := read(f, rowAt(1), 2)
	require.NoError(t, err)
	assert.Equal(t, []any{"b", "c"}, got)

	_, err = read(f, source.Cursor{Position: 1, End: 5}, 2)
	require.ErrorIs(t, err, source.ErrRewritten)
	cursor, err := f.Locate(0, testkit.At(2.5))
	require.NoError(t, err)
	assert.Equal(t, rowAt(2), cursor)
}

func TestABadRowCostsOnlyItself(t *testing.T) {
	p := responses("a", "broken", "timeless", "huge", "b")
	p.Rows[1].Text = `{"rid": `
	p.Rows[2].Start = -1
	p.Rows[3].Text = strings.Repeat(" ", source.MaxRecordSize+1)
	got, err := read(write(t, t.TempDir(), p), source.Cursor{}, 10)
	require.NoError(t, err)
	require.Len(t, got, 5)
	assert.Equal(t, []any{"a", "b"}, []any{got[0], got[4]})
	for i, want := range []error{source.ErrMalformed, source.ErrMalformed, source.ErrOversize} {
		assert.ErrorIs(t, got[i+1].(error), want)
	}
}

func TestWhatIsNoRecordingIsToldFromADamagedOne(t *testing.T) {
	describe := func(name, content string) error {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Open(path, vocabulary.Options{}).Describe()
		return err
	}
	text := strings.Repeat("no database ", 100)
	require.ErrorIs(t, describe("ms_service_pod-1.db", ""), source.ErrNotYet)
	require.ErrorIs(t, describe("notes.db", text), source.ErrForeign)
	damaged := describe("ms_service_pod-1.db", text)
	require.Error(t, damaged)
	assert.NotErrorIs(t, damaged, source.ErrForeign)
}
