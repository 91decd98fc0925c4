package recorder

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	ownFile = "servingtrace-20260101T000000Z_0123abcd-7-1-000001.jsonl"
	top     = `{"t":10,"k":"header","format":"servingtrace-recorder","version":1,"engine":"vllm","run":"r","host":"h","pid":7,"stream":1}` + "\n"
	naming  = `{"t":20,"k":"scheduled","start":19,"names":[[1,"a",9,4],[2,"b",8,0]],"refs":[1,2],"computed":[12,0],"tokens":[8]}` + "\n"
	steady  = `{"t":30,"k":"scheduled","start":29,"refs":[1,2],"computed":[13,8]}` + "\n"
)

func write(t testing.TB, name, text string) *File {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Open(path)
}

func read(t testing.TB, f *File, after source.Cursor) (records []source.Record) {
	t.Helper()
	require.NoError(t, f.Read(source.Request{After: after, Limit: 100}, func(r source.Record) {
		r.Events = slices.Clone(r.Events)
		records = append(records, r)
	}))
	return records
}

func members(r source.Record) []event.Member {
	return slices.Collect(r.Events[len(r.Events)-1].Members.All())
}

func TestReadingGoesOnFromAnyCursor(t *testing.T) {
	f := write(t, ownFile, top+naming+steady)
	whole := read(t, f, source.Cursor{})
	assert.Equal(t, []event.Member{
		{ID: []byte("a"), StepIndex: 4, OutputLength: event.Unknown, Scheduled: 1, Prompt: 9, Computed: 12},
		{ID: []byte("b"), StepIndex: 0, OutputLength: event.Unknown, Scheduled: 8, Prompt: 8, Computed: 0},
	}, members(whole[1]))
	assert.EqualValues(t, 5, members(whole[2])[0].StepIndex)
	for i, r := range whole[:2] {
		assert.Equal(t, whole[i+1:], read(t, Open(f.path), r.Cursor))
		assert.Equal(t, whole[i+1:], read(t, f, r.Cursor))
	}
}

func TestAHalfWrittenLineIsWaitedFor(t *testing.T) {
	const text = top + naming + steady
	f := write(t, ownFile, "")
	var records []source.Record
	var cursor source.Cursor
	for size := range len(text) + 1 {
		require.NoError(t, os.WriteFile(f.path, []byte(text[:size]), 0o600))
		description, err := f.Describe()
		if size < len(top) {
			require.ErrorIs(t, err, source.ErrNotYet)
			continue
		}
		require.NoError(t, err)
		records = append(records, read(t, f, cursor)...)
		cursor = records[len(records)-1].Cursor
		require.Equal(t, cursor, description.Streams[0].Last)
	}
	assert.Equal(t, read(t, Open(f.path), source.Cursor{}), records)
}

func TestAFileThatShrankIsNoticed(t *testing.T) {
	f := write(t, ownFile, top+naming+steady)
	last := read(t, f, source.Cursor{})[2].Cursor
	require.NoError(t, os.Truncate(f.path, int64(len(top+naming))))
	assert.ErrorIs(t, f.Read(source.Request{After: last, Limit: 1}, nil), source.ErrRewritten)
	cursor, err := f.Locate(0, last.End)
	require.NoError(t, err)
	assert.Equal(t, source.Cursor{Position: 2, End: 20}, cursor)
}

func TestABadLineCostsItselfAndLeavesAGap(t *testing.T) {
	for text, want := range map[string]error{
		`{"t":25,"k":"sched`: source.ErrMalformed,
		`{"t":25,"k":"scheduled","start":24,"refs":[3],"computed":[1]}`:                source.ErrMalformed,
		`{"t":25,"k":"scheduled","start":24,"refs":[1,2],"computed":[1]}`:              source.ErrMalformed,
		`{"t":25,"k":"scheduled","start":24,"refs":[1],"computed":[-1]}`:               source.ErrMalformed,
		`{"t":25,"k":"scheduled","start":24,"refs":[1],"computed":[1],"tokens":[1,1]}`: source.ErrMalformed,
		`{"t":25,"k":"executed","start":26}`:                                           source.ErrMalformed,
		`{"t":9000000000000000000,"k":"queued","id":"c"}`:                              source.ErrMalformed,
		`{"t":25,"k":"queued"}`:                                                        source.ErrMalformed,
		`{"t":25,"k":"queued","id":"c"}x`:                                              source.ErrMalformed,
		strings.Repeat(" ", source.MaxRecordSize):                                      source.ErrOversize,
	} {
		records := read(t, write(t, ownFile, top+naming+text+"\n"+steady), source.Cursor{})
		require.ErrorIs(t, records[2].Err, want, "%.80s", text)
		assert.Equal(t, event.Gap, records[3].Events[0].Kind)
		assert.EqualValues(t, 6, members(records[3])[0].StepIndex, "the turn does not jump")
	}
}

func TestWhatALaterRecorderAddsIsPassedOver(t *testing.T) {
	later := `{"t":25,"k":"new_kind","what":7}` + "\n" + strings.Replace(steady, `"refs"`, `"new":{"a":[1]},"refs"`, 1)
	records := read(t, write(t, ownFile, top+naming+later), source.Cursor{})
	assert.NoError(t, records[2].Err)
	assert.Equal(t, read(t, write(t, ownFile, top+naming+steady), source.Cursor{})[2].Events, records[3].Events)
}

func TestOptionsThatAClientChose(t *testing.T) {
	queued := `{"t":20,"k":"queued","id":"a","logprobs":-1,"prompt_logprobs":0,"max_tokens":100000000000000000000}` + "\n"
	assert.Equal(t, []event.Attribute{{Key: semconv.RequestLogprobs, Value: int64(-1)}, {Key: semconv.RequestPromptLogprobs, Value: int64(0)}},
		read(t, write(t, ownFile, top+queued), source.Cursor{})[1].Events[0].Details.Attributes)
}

func TestOtherFilesAreRefusedWithTheirCause(t *testing.T) {
	_, err := write(t, "servingtrace-spans.jsonl", `{"resourceSpans":[]}`+"\n").Describe()
	assert.ErrorIs(t, err, source.ErrForeign)
	_, err = write(t, ownFile, strings.Replace(top, `"version":1`, `"version":3`, 1)).Describe()
	assert.ErrorIs(t, err, source.ErrUnsupported)
	_, err = write(t, ownFile, naming).Describe()
	assert.ErrorContains(t, err, "header is missing")
}

func FuzzLines(f *testing.F) {
	f.Add(naming + steady + `{"t":31,"k":"executed","start":30}` + "\n" + `{"t":32,"k":"finished","id":"a","reason":"stop","output":3}`)
	f.Add(`{"t":2,"k":"arrived","start":1,"id":"\ud800","n":2}` + "\n" + `{"t":3,"k":"queued","id":"0_a","prompt":4,"logprobs":-1}`)
	f.Add(`{"t":4,"k":"preempted","id":"a"}` + "\n" + `{"t":5,"k":"responded","id":"a","reason":"length","output":1}`)
	f.Fuzz(func(t *testing.T, text string) { checkTranslation(t, 1, text) })
}

func checkTranslation(t *testing.T, version int, text string) {
	translator := newTranslator(header{Stream: 1, Version: version})
	for line := range strings.Lines(text) {
		events, _ := translator.translate([]byte(line))
		for _, e := range events {
			require.True(t, 0 < e.Start && e.Start <= e.End && e.End <= event.LatestTime, e)
			require.Equal(t, timeOf([]byte(line)), e.End)
			require.True(t, e.Members.Valid() && utf8.ValidString(e.Name), e)
		}
	}
}
