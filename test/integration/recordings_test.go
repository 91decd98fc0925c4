package integration_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func run(t testing.TB, job offline.Job) testkit.Spans {
	t.Helper()
	var sink testkit.Sink
	reading, err := job.Run(t.Context(), sink.ConsumeTraces)
	require.NoError(t, err)
	require.Zero(t, reading.FilesLost)
	return sink.Spans()
}

func derive(t testing.TB, paths ...string) testkit.Spans {
	t.Helper()
	return run(t, offline.NewJob(paths...))
}

// deriveRows also checks what must hold of any output.
func deriveRows(t testing.TB, processes ...testkit.Process) testkit.Spans {
	t.Helper()
	spans := derive(t, testkit.Write(t, processes...))
	testkit.CheckStructure(t, spans)
	return spans
}

func only(t testing.TB, spans testkit.Spans) *testkit.Span {
	t.Helper()
	require.Len(t, spans, 1)
	return spans[0]
}

func TestRecordingsMatchTheirGroundTruth(t *testing.T) {
	for _, name := range testkit.Recordings(t, "*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.CheckRecording(t, name, derive(t, testkit.Prof(t, name)))
		})
	}
}

func TestRecordingsInOneFolderDoNotMix(t *testing.T) {
	var separately testkit.Spans
	for _, name := range testkit.Recordings(t, "*") {
		separately = append(separately, derive(t, testkit.Prof(t, name))...)
	}
	var paths []string
	for _, name := range testkit.Recordings(t, "*") {
		paths = append(paths, testkit.Prof(t, name))
	}
	together := derive(t, paths...)
	testkit.RequireSame(t, separately, together)
	assert.Len(t, together.Names(), len(separately))
}

func TestACopyOfARecordingCountsOnce(t *testing.T) {
	alone := derive(t, testkit.Prof(t, "serve-ids"))
	twice := derive(t, testkit.Prof(t, "serve-ids"), testkit.Copy(t, "serve-ids"), testkit.Prof(t, "serve-ids"))
	assert.Len(t, twice.Names(), len(alone))

	backup := testkit.Load(t, "serve-ids")
	backup[1].Rows = backup[1].Rows[:len(backup[1].Rows)-3]
	assert.Len(t, derive(t, testkit.Write(t, backup...), testkit.Prof(t, "serve-ids")).Names(), len(alone))
	assert.Len(t, derive(t, testkit.Write(t, backup[1]), testkit.Prof(t, "serve-ids")).Names(), len(alone))
}

func TestKilledRecordingsReadAsSQLiteRecoversThem(t *testing.T) {
	for _, name := range []string{"serve-killed-wal", "serve-killed-journal"} {
		recovered := testkit.Write(t, testkit.Load(t, name)...)
		testkit.RequireSame(t, derive(t, recovered), derive(t, testkit.Prof(t, name)))
	}
}

func TestBothTablesOfOneFileAreRead(t *testing.T) {
	processes := testkit.Load(t, "serve-ids")
	for _, p := range processes {
		for i := 0; i < len(p.Rows); i += 2 {
			r := &p.Rows[i]
			r.Name, r.Text = "", `{"name": "`+r.Name+`", `+r.Text[1:]
		}
	}
	testkit.RequireSame(t, derive(t, testkit.Prof(t, "serve-ids")), deriveRows(t, processes...))
}

func TestOddPathsAndLinks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?c#d%20é模型[*]")
	require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Prof(t, "serve-killed-wal"))))
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	want := derive(t, testkit.Prof(t, "serve-killed-wal"))
	testkit.RequireSame(t, want, derive(t, dir))

	links := t.TempDir()
	for _, path := range testkit.Databases(t, dir) {
		require.NoError(t, os.Symlink(path, filepath.Join(links, filepath.Base(path))))
	}
	testkit.RequireSame(t, want, derive(t, links))
}

func TestShiftToNowMovesTimesAndChangesEveryID(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "cmpl-0123456789abcdef-0", "cmpl-0123456789abcdef-0", 3)
	for _, p := range []*testkit.Process{&v.Front, &v.Engine} {
		for i := range p.Rows {
			p.Rows[i].Start -= int64(20 * 365 * 24 * time.Hour)
			p.Rows[i].End -= int64(20 * 365 * 24 * time.Hour)
		}
	}
	dir := testkit.Write(t, v.Processes()...)
	job := offline.NewJob(dir)
	job.Once.ShiftToNow = true
	before := time.Now()
	moved, original := run(t, job), derive(t, dir)

	request := only(t, moved.Named("request"))
	assert.WithinRange(t, time.Unix(0, request.End), before.Add(-time.Second), time.Now())
	assert.Equal(t, only(t, original.Named("request")).Attrs, request.Attrs)
	for _, a := range original {
		for _, b := range moved {
			assert.True(t, a.ID != b.ID && a.Trace != b.Trace)
		}
	}
}
