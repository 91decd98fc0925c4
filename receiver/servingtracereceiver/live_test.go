package servingtracereceiver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// live runs a test on a fake clock, with a receiver on an empty folder that is not started yet.
func live(t *testing.T, test func(t *testing.T, f *fixture, dir string)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, dir), dir) })
}

func instancesOf(f *fixture) map[string][]string {
	names := map[string][]string{}
	for _, batch := range f.sent() {
		for _, e := range batch.Events {
			names[batch.Instance] = append(names[batch.Instance], e.Name)
		}
	}
	return names
}

func groups(f *fixture) (all [][]string) {
	for _, names := range instancesOf(f) {
		all = append(all, slices.Sorted(slices.Values(names)))
	}
	return all
}

func TestFoldersAndFilesThatAppearLater(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Paths = []string{filepath.Join(dir, "prof")}
		f.start()
		settle()
		assert.Empty(t, f.skippedPaths(), "a folder that is yet to come is no loss")

		run := filepath.Join(dir, "prof", "0101-0000", "Trace_Service")
		testkit.WriteInto(t, run, process(3, 2, "worker"))
		time.Sleep(500 * time.Millisecond)
		testkit.WriteInto(t, run, process(2, 1), process(1, 0, "front"))
		settle()
		testkit.WriteInto(t, filepath.Dir(run), process(4, 2, "second worker"))
		settle()
		assert.Equal(t, [][]string{{"front", "second worker", "worker"}}, groups(f))
	})
}

func TestEachTreeOfProcessesIsAnInstance(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.start()
		other := process(11, 10, "other host")
		other.Host = "other"
		testkit.WriteInto(t, filepath.Join(dir, "run1"), process(10, 1, "a"), process(11, 10, "a's child"), process(20, 1, "sibling"), other)
		settle()
		testkit.WriteInto(t, filepath.Join(dir, "run2"), process(10, 1, "same pids"), process(11, 10, "same pids"))
		settle()
		assert.ElementsMatch(t, [][]string{{"a", "a's child"}, {"sibling"}, {"other host"}, {"same pids", "same pids"}}, groups(f))
	})
}

func TestANamedInstanceJoinsEachHostsNewestRun(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		testkit.WriteInto(t, filepath.Join(dir, "old"), process(10, 1, "old"))
		remote := process(7, 1, "remote")
		remote.Host = "other"
		testkit.WriteInto(t, filepath.Join(dir, "new"), process(10, 1, "a"), process(20, 2, "b"), remote)
		f.config.Instance = "big model"
		f.start()
		settle()
		assert.ElementsMatch(t, []string{"a", "b", "remote"}, instancesOf(f)["big model"])
		assert.Len(t, instancesOf(f), 2)
	})
}

func TestAFileThatIsAppendedToAfterARestart(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.start()
		testkit.WriteInto(t, dir, process(1, 0, "a"))
		time.Sleep(time.Hour)
		testkit.WriteInto(t, dir, process(1, 0, "b"))
		settle()
		assert.Equal(t, []string{"a", "b"}, f.names())
	})
}

func TestAFileThatIsReplaced(t *testing.T) {
	for name, replace := range map[string]func(from, to string) error{
		"by rename": os.Rename,
		"in place": func(from, to string) error {
			data, err := os.ReadFile(from)
			return errors.Join(err, os.WriteFile(to, data, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			live(t, func(t *testing.T, f *fixture, dir string) {
				testkit.WriteInto(t, dir, process(1, 0, "a", "b"))
				f.start()
				settle()
				require.NoError(t, replace(testkit.Databases(t, testkit.Write(t, process(1, 0, "c", "d", "e")))[0], testkit.Databases(t, dir)[0]))
				settle()
				assert.ElementsMatch(t, [][]string{{"a", "b"}, {"c", "d", "e"}}, groups(f))
			})
		})
	}
}

func TestAFileThatShrinksRepeatsNothingAndLosesNothing(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		w, err := process(1, 0).Create(dir)
		require.NoError(t, err)
		defer w.Conn.Close()
		rows := responses("a", "b", "c", "d")
		require.NoError(t, w.Append(rows...))
		f.start()
		settle()
		require.NoError(t, w.Conn.Exec("DELETE FROM slice WHERE id > 1; DELETE FROM sqlite_sequence; VACUUM"))
		require.NoError(t, w.Append())
		settle()
		require.NoError(t, w.Append(rows[1]))
		require.NoError(t, w.Append(responses("e")...))
		settle()
		assert.Equal(t, []string{"a", "b", "c", "d", "e"}, f.names())
	})
}

func TestADeletedRecordingEndsItsInstanceAndItsState(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage = &testkit.StorageID
		testkit.WriteInto(t, filepath.Join(dir, "run"), process(1, 0, "a"))
		f.start()
		time.Sleep(24 * time.Hour / 100)
		assert.Less(t, f.sent()[len(f.sent())-1].Watermark, int64(event.EndOfTime), "silence is no end")
		assert.Less(t, len(f.sent()), 80, "heartbeats grow rarer")

		require.NoError(t, os.RemoveAll(filepath.Join(dir, "run")))
		time.Sleep(11 * time.Minute)
		f.stop()
		assert.EqualValues(t, event.EndOfTime, f.sent()[len(f.sent())-1].Watermark)
		assert.Len(t, f.host.Data, 1, "only the index is left")
	})
}

func TestALateMountOrARenamedFolderRepeatsNothing(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage = &testkit.StorageID
		run, away := filepath.Join(dir, "run"), filepath.Join(dir, ".away")
		testkit.WriteInto(t, run, process(1, 0, "a"))
		f.start()
		settle()
		f.stop()
		require.NoError(t, os.Rename(run, away))
		f.start()
		settle()
		require.NoError(t, os.Rename(away, run))
		testkit.WriteInto(t, run, process(1, 0, "b"))
		settle()
		require.NoError(t, os.Rename(run, run+" renamed"))
		testkit.WriteInto(t, run+" renamed", process(1, 0, "c"))
		settle()
		assert.Equal(t, [][]string{{"a", "b", "c"}}, groups(f))
	})
}

func TestShutdownDoesNotWaitOutALongLateness(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Lateness = time.Minute
		f.start()
		testkit.WriteInto(t, dir, process(1, 0, "last"))
		f.stop()
		assert.Equal(t, []string{"last"}, f.names())
	})
}

func TestAFileThatIsStillBeingCopiedIsReadOnceWhole(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		data, err := os.ReadFile(testkit.Databases(t, testkit.Write(t, process(1, 0, "a")))[0])
		require.NoError(t, err)
		f.start()
		for _, size := range []int{0, 50, len(data) / 2, len(data)} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "ms_service_pod-1.db"), data[:size], 0o600))
			settle()
		}
		time.Sleep(time.Minute) // The files of its other processes may be still to come.
		assert.Equal(t, []string{"a"}, f.names())
	})
}

func TestStartAtEndSkipsOnlyAtTheFirstStart(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.StartAt, f.config.Storage = startAtEnd, &testkit.StorageID
		testkit.WriteInto(t, dir, process(1, 0, "before"))
		f.start()
		testkit.WriteInto(t, dir, process(1, 0, "appended"))
		settle()
		f.stop()
		testkit.WriteInto(t, dir, process(1, 0, "while down"), process(50, 40, "new file"))
		f.start()
		settle()
		assert.ElementsMatch(t, []string{"appended", "while down", "new file"}, f.names())
	})
}

func TestOldRecordingsDoNotDelayALiveOne(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		for run := range 20 {
			old := process(1, 0, slices.Repeat([]string{"old"}, 100)...)
			testkit.WriteInto(t, filepath.Join(dir, strconv.Itoa(run)), old)
		}
		time.Sleep(time.Hour)
		f.config.BatchRows = 10
		f.setRefuse(func(context.Context, *event.Batch) error { time.Sleep(100 * time.Millisecond); return nil })
		descriptors := openFilesUnder(t, dir)
		f.start()
		time.Sleep(2 * time.Second)
		testkit.WriteInto(t, filepath.Join(dir, "live"), process(1, 0, "live"))
		time.Sleep(3 * time.Second)
		assert.Contains(t, f.names(), "live")
		assert.Less(t, len(f.names()), 1000, "the old ones were still being read")

		time.Sleep(10 * time.Minute)
		synctest.Wait()
		assert.Len(t, f.names(), 2001)
		assert.Equal(t, descriptors, openFilesUnder(t, dir))
	})
}

// openFilesUnder finds none where there is no /proc.
func openFilesUnder(t *testing.T, dir string) (paths []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); len(target) > len(dir) && target[:len(dir)] == dir {
			paths = append(paths, target)
		}
	}
	return paths
}
