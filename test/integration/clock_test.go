package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

// steadyRequests of 190 ms each come 200 ms apart.
const steadyRequests = 40

// steadyLoad returns the files of one tool. The id of request i is r-i.
func steadyLoad(tool string) []testkit.Process {
	v := testkit.NewVLLM()
	front, engine := recorderFile(10, 1, 0, false), recorderFile(11, 1, 0, false)
	for i := range steadyRequests {
		at, id := float64(200*i), fmt.Sprint("r-", i)
		v.Serve(at, id, id, 18)
		addLine(front, at+1, "arrived", `"id":%q,"start":%d`, id, testkit.At(at))
		addLine(engine, at+2, "queued", `"id":%q,"prompt":1`, id)
		for turn := range 18 {
			start := at + float64(5+10*turn)
			addLine(engine, start+1, "scheduled", `"start":%d,"names":[[1,%q,1,%d]],"refs":[1],"computed":[%d]`,
				testkit.At(start), id, turn, turn)
			addLine(engine, start+9, "executed", `"start":%d`, testkit.At(start+1))
		}
		addLine(engine, at+185, "finished", `"id":%q,"reason":"length","output":18`, id)
		addLine(front, at+187, "responded", `"id":%q,"reason":"length","output":18`, id)
	}
	if tool == "profiler" {
		return []testkit.Process{v.Front, v.Engine}
	}
	return []testkit.Process{*front, *engine}
}

// restamp returns a row with each of its times changed.
func restamp(row testkit.Row, change func(int64) int64) testkit.Row {
	for _, key := range []string{`"t":`, `"start":`} {
		if before, after, found := strings.Cut(row.Text, key); found {
			var old int64
			_, _ = fmt.Sscanf(after, "%d", &old)
			row.Text = fmt.Sprint(before, key, change(old), strings.TrimLeft(after, "0123456789"))
		}
	}
	row.Start, row.End = change(row.Start), change(row.End)
	return row
}

// rowsOf returns the rows that were written from one true time until another, as change leaves them.
func rowsOf(files []testkit.Process, from, until float64, change func(testkit.Row) testkit.Row) []testkit.Process {
	files = slices.Clone(files)
	for i, file := range files {
		files[i].Rows = nil
		for _, row := range file.Rows {
			if testkit.At(from) <= row.End && row.End < testkit.At(until) {
				files[i].Rows = append(files[i].Rows, change(row))
			}
		}
	}
	return files
}

// interruption is told how many milliseconds have been written.
type interruption func(t *testing.T, c *collector, at int)

func undisturbed(*testing.T, *collector, int) {}

// followLive writes the rows at their true pace, and calls between after every half second.
func followLive(t *testing.T, files []testkit.Process, change func(testkit.Row) testkit.Row, between interruption) (spans testkit.Spans) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		c := newCollector(dir).withStorage()
		c.start(t)
		for at := 0; at < 200*steadyRequests; at += 500 {
			testkit.WriteInto(t, dir, rowsOf(files, float64(at), float64(at+500), change)...)
			time.Sleep(500 * time.Millisecond)
			synctest.Wait()
			between(t, c, at+500)
		}
		time.Sleep(20 * time.Second)
		spans = c.sink.Spans()
	})
	return spans
}

// requireEachOnce also requires that at most a few requests are not whole, and that no step is slow.
func requireEachOnce(t *testing.T, spans testkit.Spans, harmed int) {
	t.Helper()
	var notWhole []string
	for i := range steadyRequests {
		id := fmt.Sprint("r-", i)
		found := spans.Requests(id)
		require.Len(t, found, 1, id)
		require.Less(t, found[0].Seconds(), 1.0, id)
		if found[0].Attrs[semconv.Partial] == true || found[0].Attrs[semconv.Outcome] != semconv.Completed {
			notWhole = append(notWhole, id)
		}
	}
	assert.LessOrEqual(t, len(notWhole), harmed, notWhole)
	for _, step := range spans.Named("step") {
		require.NotEqual(t, true, step.Attrs[semconv.StepSlow])
	}
}

func checkEveryWayOfReading(t *testing.T, files []testkit.Process, change func(testkit.Row) testkit.Row) {
	dir := testkit.Write(t, rowsOf(files, 0, 1e6, change)...)
	exported := derive(t, dir)
	requireEachOnce(t, exported, 1)
	job := offline.NewJob(dir)
	job.Receiver.BatchRows = 7
	testkit.RequireSame(t, exported, run(t, job))

	live := followLive(t, files, change, undisturbed)
	requireEachOnce(t, live, 1)
	testkit.RequireSame(t, exported, live)
	crashing := followLive(t, files, change, func(t *testing.T, c *collector, at int) {
		if at%2500 == 0 {
			c.kill()
			c.start(t)
		}
	})
	testkit.RequireSame(t, exported, crashing)
}

func TestAStepOfTheClockCostsOnlyTheOpenRequest(t *testing.T) {
	for _, tool := range []string{"recorder", "profiler"} {
		for _, by := range []time.Duration{-time.Hour, -10 * time.Second, -500 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(tool, " ", by), func(t *testing.T) {
				t.Parallel()
				step := func(at int64) int64 {
					if at >= testkit.At(4100) {
						return at + int64(by)
					}
					return at
				}
				checkEveryWayOfReading(t, steadyLoad(tool), func(row testkit.Row) testkit.Row { return restamp(row, step) })
			})
		}
	}
}

func TestOneAbsurdTimeCostsOnlyItsRequest(t *testing.T) {
	// The step that ends there is the last that the engine writes in its half second.
	const start, end = 2486, 2495
	for _, tool := range []string{"recorder", "profiler"} {
		for name, absurd := range map[string]func(int64) int64{
			"1970":     func(int64) int64 { return 5 },
			"tomorrow": func(at int64) int64 { return at + int64(24*time.Hour) },
			"start": func(at int64) int64 {
				if at == testkit.At(start) {
					return 5
				}
				return at
			},
		} {
			t.Run(tool+" "+name, func(t *testing.T) {
				t.Parallel()
				change := func(row testkit.Row) testkit.Row {
					if row.End > testkit.At(start) && row.End <= testkit.At(end) {
						return restamp(row, absurd)
					}
					return row
				}
				files := steadyLoad(tool)
				requireEachOnce(t, followLive(t, files, change, undisturbed), 1)
				job := offline.NewJob(testkit.Write(t, rowsOf(files, 0, 1e6, change)...))
				job.Receiver.ClockOffsets = map[string]time.Duration{"pod": -12 * time.Millisecond}
				requireEachOnce(t, run(t, job), 1)
			})
		}
	}
}

func unchanged(row testkit.Row) testkit.Row { return row }

func TestANewClockOffsetCostsOnlyTheOpenRequest(t *testing.T) {
	spans := followLive(t, steadyLoad("recorder"), unchanged, func(t *testing.T, c *collector, at int) {
		if at == 4000 {
			c.kill()
			c.receiver.ClockOffsets = map[string]time.Duration{"*": -time.Hour}
			c.start(t)
		}
	})
	requireEachOnce(t, spans, 1)
	assert.Less(t, spans.Requests("r-39")[0].End, testkit.Epoch)
}

func TestAWorkersHostMayStepItsClockAlone(t *testing.T) {
	for _, by := range []time.Duration{-time.Hour, time.Hour} {
		worker := testkit.Process{Host: "other", PID: 12, Parent: 1}
		for at := 10.0; at < 200*steadyRequests; at += 100 {
			worker.Add("forward", at, at+1, `{"type": 2}`)
		}
		change := func(row testkit.Row) testkit.Row {
			if row.Thread == worker.PID && row.End > testkit.At(4100) {
				return restamp(row, func(at int64) int64 { return at + int64(by) })
			}
			return row
		}
		spans := followLive(t, append(steadyLoad("profiler"), worker), change, func(t *testing.T, c *collector, at int) {
			if at == 500 {
				c.kill()
				c.receiver.Instance, c.processor.SenderWait = "engine", time.Second
				clear(c.host.Data)
				c.start(t)
			}
		})
		requireEachOnce(t, spans, 1)
	}
}

func TestAFileThatVanishesForAMomentCostsNothing(t *testing.T) {
	files := steadyLoad("recorder")
	synctest.Test(t, func(t *testing.T) {
		dir := testkit.Write(t, rowsOf(files, 0, 2000, unchanged)...)
		c := newCollector(dir)
		c.start(t)
		time.Sleep(2 * time.Second)
		testkit.WriteInto(t, dir, rowsOf(files, 2000, 1e6, unchanged)...)
		front, away := filepath.Join(dir, files[0].LinesFile), filepath.Join(t.TempDir(), "away")
		require.NoError(t, os.Rename(front, away))
		time.Sleep(5 * time.Second)
		require.NoError(t, os.Rename(away, front))
		time.Sleep(20 * time.Second)
		requireEachOnce(t, c.sink.Spans(), 0)
	})
}

func TestARequestWithAHugeIDIsWholeAndSmall(t *testing.T) {
	id := "cmpl-" + strings.Repeat("x", 1<<16)
	v := testkit.NewVLLM()
	v.Serve(0, id+"-0", id+"-0-0123abcd", 2)
	front, engine := recorderFile(10, 1, 0, false), recorderFile(11, 1, 0, false)
	addLine(front, 1, "arrived", `"id":%q,"start":%d`, id+"-0", testkit.At(0))
	oneStep(engine, 2, id+"-0")
	addLine(front, 20, "responded", `"id":%q,"reason":"length","output":1`, id+"-0")
	for _, files := range [][]testkit.Process{v.Processes(), {*front, *engine}} {
		request := only(t, deriveRows(t, files...).Named("request"))
		assert.NotNil(t, request.Child(semconv.Ingress))
		assert.Less(t, len(fmt.Sprint(request.Attrs)), 4000)
	}
}

func TestAStepBackInARealRecordingCountsNoRequestTwice(t *testing.T) {
	for _, name := range []string{"serve-mp", "serve-dp", "mindie-async"} {
		files := testkit.Load(t, name)
		want := len(deriveRows(t, files...).Named("request"))
		rows := slices.MaxFunc(files, func(a, b testkit.Process) int { return len(a.Rows) - len(b.Rows) }).Rows
		middle := rows[len(rows)/2].End
		for _, by := range []time.Duration{-time.Hour, -500 * time.Millisecond} {
			step := func(at int64) int64 {
				if at >= middle {
					return at + int64(by)
				}
				return at
			}
			stepped := slices.Clone(files)
			for i, file := range files {
				stepped[i].Rows = nil
				for _, row := range file.Rows {
					row.Start, row.End = step(row.Start), step(row.End)
					stepped[i].Rows = append(stepped[i].Rows, row)
				}
			}
			assert.Equal(t, want, len(derive(t, testkit.Write(t, stepped...)).Named("request")), "%s %s", name, by) //nolint:testifylint // Len would print every span.
		}
	}
}
