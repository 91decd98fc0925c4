package integration_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

// writeNow stamps the file with the fake clock's time.
func writeNow(t *testing.T, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, data, 0o600))
	require.NoError(t, os.Chtimes(path, time.Now(), time.Now()))
}

func TestLiveATraceBeingWrittenIsWaitedForAndSentOnce(t *testing.T) {
	tr, dir := rankTrace(0, decodeMarker), t.TempDir()
	want, data, path := deriveTrace(t, tr), kineto.Gzip(t, tr.JSON()), filepath.Join(dir, traceName)
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(dir).withStorage()
		c.receiver.BatchRows = 1
		c.start(t)
		for _, length := range []int{0, len(data) / 2, len(data) - 40} {
			writeNow(t, path, data[:length])
			time.Sleep(30 * time.Second)
		}
		assert.Zero(t, c.sink.Count())
		writeNow(t, path, data)
		time.Sleep(10 * time.Second)
		testkit.RequireSame(t, want, c.sink.Spans())
		c.kill()
		c.start(t)
		time.Sleep(time.Minute)
		c.stop(t)
		assert.Equal(t, len(want), c.sink.Count())
	})
}

func TestLiveATraceThatStaysCutGivesItsWholeSteps(t *testing.T) {
	tr, dir := rankTrace(0, decodeMarker), t.TempDir()
	want, data, path := deriveTrace(t, tr), tr.JSON(), filepath.Join(dir, "rank0.1.pt.trace.json")
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(dir)
		c.start(t)
		writeNow(t, path, data[:len(data)-100])
		time.Sleep(2 * time.Minute)
		assert.Len(t, c.sink.Spans().Named("step"), 1)
		writeNow(t, path, data)
		time.Sleep(time.Minute)
		c.stop(t)
		testkit.RequireSame(t, want, c.sink.Spans())
		assert.Equal(t, len(want), c.sink.Count())
	})
}

func TestLiveTheFirstRankCountsWhicheverIsWrittenFirst(t *testing.T) {
	for pid, ranks := range map[float64][]int{100: {1, 0, 2}, 101: {1, 2}} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(dir)
			c.start(t)
			for _, rank := range ranks {
				writeNow(t, filepath.Join(dir, string(rune('a'+rank))+".pt.trace.json"), rankTrace(rank, decodeMarker).JSON())
				require.NoError(t, os.Chtimes(dir, time.Now(), time.Now()))
				time.Sleep(time.Minute)
			}
			time.Sleep(15 * time.Minute)
			c.stop(t)
			assert.Equal(t, map[float64]int{pid: 3}, stepsByProcess(c.sink.Spans()))
		})
	}
}

func TestLiveATraceBesideItsRecordingIsSkipped(t *testing.T) {
	want := derive(t, testkit.Prof(t, "torch"))
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(testkit.Path(t, "torch", ""))
		c.start(t)
		time.Sleep(time.Minute)
		c.stop(t)
		testkit.RequireSame(t, want, c.sink.Spans())
	})
}

func TestLiveStartAtEndSkipsOnlyTheTracesThatWereThere(t *testing.T) {
	dir := t.TempDir()
	rankTrace(0, decodeMarker).Write(t, dir, traceName)
	later := kineto.New()
	later.Step(decodeMarker, 60e6)
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(dir)
		c.receiver.StartAt = "end"
		c.start(t)
		writeNow(t, filepath.Join(dir, "later.pt.trace.json"), later.JSON())
		time.Sleep(time.Minute)
		c.stop(t)
		assert.Equal(t, map[float64]int{77: 1}, stepsByProcess(c.sink.Spans()))
	})
}
