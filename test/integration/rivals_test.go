package integration_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestARunThatTwoRecordersWroteCountsOnce(t *testing.T) {
	recorded := testkit.Prof(t, "recorder-chunked")
	alone := derive(t, recorded)
	step := alone.Named("step")[3]
	// The profiler's file of the same scheduler, with a step at a time.
	profiled := func(at int64) string {
		v := testkit.NewVLLM()
		v.Serve(0, "profiled", "profiled", 2)
		v.Engine.Host, v.Engine.PID = step.Resource[semconv.HostName].(string), step.Attrs[semconv.ProcessID].(int64)
		for i := range v.Engine.Rows {
			v.Engine.Rows[i].Start += at - testkit.Epoch
			v.Engine.Rows[i].End += at - testkit.Epoch
		}
		return testkit.Write(t, v.Engine)
	}
	testkit.RequireSame(t, alone, derive(t, recorded, profiled(step.Start)))
	assert.Len(t, derive(t, recorded, profiled(step.Start+3600e9)).Requests("profiled"), 1, "pids recur")
}

// The engine of these tests serves a request each second. The two recordings give it
// different ids, so that the spans tell which was read.

func recordedPart(part, from, to int) []testkit.Process {
	v := testkit.NewVLLM()
	front, engine := recorderFile(v.Front.PID, part, float64(1000*from), false), recorderFile(v.Engine.PID, part, float64(1000*from), false)
	for i := from; i < to; i++ {
		at, id := float64(1000*i), fmt.Sprint("recorded-", i)
		addLine(front, at+1, "arrived", `"id":%q,"start":%d`, id, testkit.At(at))
		oneStep(engine, at+2, id)
		addLine(front, at+20, "responded", `"id":%q,"reason":"length","output":1`, id)
	}
	return []testkit.Process{*front, *engine}
}

func profiledPart(from, to int) []testkit.Process {
	v := testkit.NewVLLM()
	v.Worker.Add("prepare input", -3000, -2999, `{"type": 2}`) // Of the warm-up.
	for i := from; i < to; i++ {
		id := fmt.Sprint("profiled-", i)
		v.Serve(float64(1000*i), id, id, 1)
	}
	return v.Processes()
}

// sources gives a letter for each second: r or p for the recording that its request came
// from, and a dot for none. It requires that nothing came twice.
func sources(t *testing.T, spans testkit.Spans, seconds int) (letters string) {
	t.Helper()
	for i := range seconds {
		found := slices.Concat(spans.Requests(fmt.Sprint("recorded-", i)), spans.Requests(fmt.Sprint("profiled-", i)))
		if len(found) == 0 {
			letters += "."
			continue
		}
		require.Len(t, found, 1, "second %d", i)
		letters += found[0].Attrs[semconv.RequestID].(string)[:1]
	}
	require.Len(t, spans.Named("step"), seconds-strings.Count(letters, "."))
	return letters
}

func TestACollectorPrefersTheRecorderToTheProfiler(t *testing.T) {
	for name, profiled := range map[string][2]int{"throughout": {0, 20}, "at first": {0, 5}, "for a while": {8, 12}} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			c := newCollector(dir).withStorage()
			c.start(t)
			both := slices.Concat(recordedPart(1, 0, 20), profiledPart(profiled[0], profiled[1]))
			replayed := make(chan error)
			go func() { replayed <- testkit.Replay(dir, both, seeded(name, 1), maxCommitDelay) }()
			time.Sleep(13 * time.Second)
			synctest.Wait()
			c.kill()
			c.start(t)
			require.NoError(t, <-replayed)
			time.Sleep(pastTimeout)
			assert.Regexp(t, "^r{20}$", sources(t, c.sink.Spans(), 20), name)
		})
	}
}

func TestACollectorTakesEachMomentFromOneRecording(t *testing.T) {
	type turns = [][]testkit.Process
	for name, test := range map[string]struct {
		copied turns
		want   string
	}{
		"the profiler's comes later":   {turns{recordedPart(1, 0, 20), profiledPart(0, 20)}, "^r{20}$"},
		"the recorder's comes later":   {turns{profiledPart(0, 20), recordedPart(1, 0, 20)}, "^p{20}$"},
		"and goes on":                  {turns{profiledPart(0, 8), slices.Concat(recordedPart(1, 0, 8), recordedPart(2, 8, 14)), recordedPart(3, 14, 20)}, "^p{8}r{12}$"},
		"its early parts were deleted": {turns{slices.Concat(profiledPart(0, 20), recordedPart(5, 15, 20))}, `^p{13}\.\.r{5}$`},
		"it stopped":                   {turns{slices.Concat(profiledPart(0, 20), recordedPart(1, 0, 5))}, `^r{5}\.\.p{13}$`},
		"it lacks the scheduler":       {turns{slices.Concat(profiledPart(0, 20), recordedPart(1, 0, 20)[:1])}, "^p{20}$"},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			c := newCollector(dir)
			c.start(t)
			for _, processes := range test.copied {
				require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Write(t, processes...))))
				time.Sleep(pastTimeout)
			}
			assert.Regexp(t, test.want, sources(t, c.sink.Spans(), 20), name)
		})
	}
}

func TestTheRecorderTakesOverWhereTheProfilerWasSentTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profiler, recorder := t.TempDir(), t.TempDir()
		c := newCollector(profiler).withStorage()
		c.start(t)
		replayed := make(chan error)
		for dir, processes := range map[string][]testkit.Process{profiler: profiledPart(0, 40), recorder: slices.Concat(recordedPart(1, 0, 15), recordedPart(2, 15, 40))} {
			go func() { replayed <- testkit.Replay(dir, processes, seeded("a", 1), maxCommitDelay) }()
		}
		time.Sleep(14 * time.Second)
		synctest.Wait()
		c.kill()
		time.Sleep(10 * time.Second)
		c.receiver.Paths = []string{profiler, recorder}
		c.start(t)
		require.NoError(t, errors.Join(<-replayed, <-replayed))
		time.Sleep(pastTimeout)
		assert.Regexp(t, "^p{9,11}r+$", sources(t, c.sink.Spans(), 40))
	})
}
