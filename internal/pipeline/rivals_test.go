package pipeline_test

import (
	"fmt"
	"os"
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

// bothRecorders returns what two recorders write of an engine that serves a request each second.
// The profiler is on only for some of them, and its ids differ so that the spans tell which was read.
func bothRecorders(requests, profiledFrom, profiledTo int) (recorder, profiler []testkit.Process) {
	v := testkit.NewVLLM()
	v.Worker.Add("prepare input", -3000, -2999, `{"type": 2}`) // Of the warm-up.
	front, engine := recorderFile(v.Front.PID, 1, 0, false), recorderFile(v.Engine.PID, 1, 0, false)
	for i := range requests {
		at, id := float64(1000*i), fmt.Sprint("recorded-", i)
		addLine(front, at+1, "arrived", `"id":%q,"start":%d`, id, testkit.At(at))
		oneStep(engine, at+2, id)
		addLine(front, at+20, "responded", `"id":%q,"reason":"length","output":1`, id)
		if id = fmt.Sprint("profiled-", i); profiledFrom <= i && i < profiledTo {
			v.Serve(at, id, id, 1)
		}
	}
	return []testkit.Process{*front, *engine}, v.Processes()
}

func requireOnly(t *testing.T, spans testkit.Spans, prefix string, requests int) {
	t.Helper()
	require.Len(t, spans.Named("request"), requests)
	require.Len(t, spans.Named("step"), requests)
	for i := range requests {
		require.Len(t, spans.Requests(fmt.Sprint(prefix, i)), 1)
	}
}

func TestACollectorFollowsOnlyOneOfTwoRecorders(t *testing.T) {
	for name, profiled := range map[string][2]int{"throughout": {0, 20}, "at first": {0, 5}, "for a while": {8, 12}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				c := newCollector(dir).withStorage()
				c.start(t)
				recorder, profiler := bothRecorders(20, profiled[0], profiled[1])
				replayed := make(chan error)
				go func() {
					replayed <- testkit.Replay(dir, append(recorder, profiler...), seeded(name, 1), maxCommitDelay)
				}()
				time.Sleep(13 * time.Second)
				synctest.Wait()
				c.kill()
				c.start(t)
				require.NoError(t, <-replayed)
				time.Sleep(pastTimeout)
				requireOnly(t, c.sink.Spans(), "recorded-", 20)
			})
		})
	}
}

func TestASecondRecordingThatIsCopiedInLaterIsNotCounted(t *testing.T) {
	recorder, profiler := bothRecorders(20, 0, 20)
	for prefix, turns := range map[string][][]testkit.Process{"recorded-": {recorder, profiler}, "profiled-": {profiler, recorder}} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			c := newCollector(dir)
			c.start(t)
			for _, processes := range turns {
				require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Write(t, processes...))))
				time.Sleep(pastTimeout)
			}
			requireOnly(t, c.sink.Spans(), prefix, 20)
		})
	}
}
