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
	began := float64(1000*from) + 0.5
	front, engine := recorderFile(v.Front.PID, part, began, false), recorderFile(v.Engine.PID, part, began, false)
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
		"the profiler's comes later": {turns{recordedPart(1, 0, 20), profiledPart(0, 20)}, "^r{20}$"},
		"the recorder's comes later": {turns{profiledPart(0, 20), recordedPart(1, 0, 20)}, "^p{20}$"},
		"and goes on":                {turns{profiledPart(0, 8), slices.Concat(recordedPart(1, 0, 8), recordedPart(2, 8, 14)), recordedPart(3, 14, 20)}, "^p{8}r{12}$"},
		"its later parts come later": {turns{slices.Concat(profiledPart(0, 15), recordedPart(1, 0, 5)), recordedPart(2, 5, 20)}, "^r{5}p{10}r{5}$"},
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

// collected returns what a collector sends of finished files.
func collected(t *testing.T, dir string) (spans testkit.Spans) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(dir)
		c.start(t)
		time.Sleep(pastTimeout)
		spans = c.sink.Spans()
	})
	return spans
}

func TestTheCommandLineAndACollectorDivideOverlappingRecordingsAlike(t *testing.T) {
	for name, test := range map[string]struct {
		profiled, recorded []testkit.Process
		want               string
	}{
		"the profiler stops first":            {profiledPart(0, 20), recordedPart(5, 10, 40), "^p{10}r{30}$"},
		"the recorder stops first":            {profiledPart(10, 40), recordedPart(1, 0, 20), "^r{20}p{20}$"},
		"the profiler is on for a while":      {profiledPart(10, 20), recordedPart(1, 0, 40), "^r{40}$"},
		"the recorder has only the middle":    {profiledPart(0, 40), recordedPart(5, 10, 20), "^p{10}r{10}p{20}$"},
		"one ends where the other begins":     {profiledPart(0, 20), recordedPart(5, 20, 40), "^p{20}r{20}$"},
		"they do not overlap":                 {profiledPart(0, 10), recordedPart(1, 30, 40), `^p{10}\.{20}r{10}$`},
		"the recorder lacks the scheduler":    {profiledPart(0, 40), recordedPart(1, 0, 40)[:1], "^p{40}$"},
		"its front end's parts lasted longer": {profiledPart(0, 20), slices.Concat(recordedPart(1, 0, 40)[:1], recordedPart(5, 10, 40)[1:]), "^p{10}r{30}$"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Write(t, slices.Concat(test.profiled, test.recorded)...)
			spans := derive(t, dir)
			letters := sources(t, spans, 40)
			assert.Regexp(t, test.want, letters)
			assert.Len(t, spans.Named("request"), 40-strings.Count(letters, "."))
			testkit.RequireSame(t, spans, collected(t, dir))
		})
	}
}

// recordedRequest adds the lines of a request that VLLM.Serve begins at zero, but only those between two times.
func recordedRequest(front, engine *testkit.Process, id string, tokens int, from, to float64) {
	add := func(p *testkit.Process, at float64, kind, format string, args ...any) {
		if from <= at && at <= to {
			addLine(p, at, kind, format, args...)
		}
	}
	add(front, 1, "arrived", `"id":%q,"start":%d`, id, testkit.At(0))
	add(engine, 2, "queued", `"id":%q,"prompt":8`, id)
	for turn := range tokens {
		start, computed, scheduled := float64(5+10*turn), 7+turn, 1
		if turn == 0 {
			computed, scheduled = 0, 8
		}
		add(engine, start+1.02, "scheduled", `"start":%d,"names":[[1,%q,8,%d]],"refs":[1],"computed":[%d],"tokens":[%d]`,
			testkit.At(start), id, turn, computed, scheduled)
		add(engine, start+9.98, "executed", `"start":%d`, testkit.At(start+1.02))
	}
	end := float64(5 + 10*tokens)
	add(engine, end+0.1, "finished", `"id":%q,"reason":"length","output":%d`, id, tokens)
	add(front, end+2, "responded", `"id":%q,"reason":"length","output":%d`, id, tokens)
}

func TestARequestThatIsOpenWhenOneRecordingTakesOverStaysOneRequest(t *testing.T) {
	const tokens = 600
	for name, test := range map[string]struct {
		part     int
		from, to float64
	}{
		"the recorder begins with a step":   {5, 3006.02, 9000},
		"the recorder begins within a step": {5, 3014.98, 9000},
		"the recorder stops":                {1, 1, 3015},
	} {
		t.Run(name, func(t *testing.T) {
			v := testkit.NewVLLM()
			v.Serve(0, "open", "open", tokens)
			front, engine := recorderFile(v.Front.PID, 1, 1, false), recorderFile(v.Engine.PID, test.part, test.from, false)
			recordedRequest(front, engine, "open", tokens, test.from-0.001, test.to)
			dir := testkit.Write(t, append(v.Processes(), *front, *engine)...)

			spans := derive(t, dir)
			request := only(t, spans.Named("request"))
			assert.Equal(t, testkit.At(0), request.Start)
			assert.InDelta(t, 6.007, request.Attrs[semconv.EndToEnd], 0.001)
			assert.EqualValues(t, tokens, request.Attrs[semconv.OutputTokens])
			assert.Len(t, spans.Named("step"), tokens)
			testkit.RequireSame(t, spans, collected(t, dir))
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
