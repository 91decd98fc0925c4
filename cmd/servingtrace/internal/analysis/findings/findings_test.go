package findings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// simulated describes a scheduler's decode steps of 10 ms, 100 by default, with batch sizes from 1 to 8.
type simulated struct {
	start, gapMs int64
	steps        int
	role         string
	mixesRanks   bool
	tokens       value
	forwardMs    []int64
	change       func(i int, step *records.Step)
}

func recordingOf(engines ...simulated) *records.Recording {
	rec := &records.Recording{}
	for pid, e := range engines {
		id := records.SchedulerID{Process: records.Process{PID: int64(pid)}}
		scheduler := &records.Scheduler{SchedulerID: id, Role: e.role, MixesRanks: e.mixesRanks}
		rec.Schedulers = append(rec.Schedulers, scheduler)
		for i := range cmp.Or(e.steps, 100) {
			at := e.start + 1e9 + int64(i)*(10+e.gapMs)*1e6
			step := &records.Step{
				Origin: &records.Origin{Scheduler: id}, Phase: semconv.Decode, Start: at,
				Schedule: records.Period{Start: at - 1e5, End: at}, Execute: records.Period{Start: at, End: at + 10e6},
			}
			step.Set(measure.BatchRequests, value(1+i%8))
			step.Set(measure.BatchTokens, e.tokens)
			if e.change != nil {
				e.change(i, step)
			}
			scheduler.Steps = append(scheduler.Steps, step)
			rec.Requests = append(rec.Requests, &records.Request{
				Route: &records.Route{Scheduler: id}, Start: at, End: step.Execute.End, Budget: make([]value, len(semconv.BudgetParts)),
			})
		}
		rec.Steps = append(rec.Steps, scheduler.Steps...)
		for _, ms := range e.forwardMs {
			worker := &records.Worker{Scheduler: id}
			for _, step := range scheduler.Steps {
				worker.Forwards = append(worker.Forwards, &records.Forward{Step: step, Start: step.Start, End: step.Start + ms*1e6})
			}
			rec.Workers = append(rec.Workers, worker)
		}
	}
	return rec
}

func kindsOf(engines ...simulated) (kinds []string) {
	for _, finding := range Of(recordingOf(engines...), false) {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}

func TestSchedulerOverhead(t *testing.T) {
	assert.Equal(t, []string{"scheduler_overhead"}, kindsOf(simulated{gapMs: 3}))
	assert.Empty(t, kindsOf(simulated{gapMs: 2}))
	assert.Empty(t, kindsOf(simulated{gapMs: 5000}), "the engine was idle")
}

func TestUnevenLoad(t *testing.T) {
	assert.Equal(t, []string{"uneven_load"}, kindsOf(simulated{tokens: 16, steps: 400}, simulated{tokens: 10, steps: 400}))
	assert.Empty(t, kindsOf(simulated{tokens: 14, steps: 1000}, simulated{tokens: 10, steps: 1000}))
	assert.Empty(t, kindsOf(simulated{tokens: 16, steps: 60}, simulated{tokens: 10, steps: 60}), "60 requests each can differ so by chance")
	assert.Empty(t, kindsOf(simulated{tokens: 50}, simulated{tokens: 10, start: 60e9}), "one ran after the other")
	assert.Empty(t, kindsOf(simulated{tokens: 50, role: semconv.Prefill}, simulated{tokens: 10, role: semconv.Decode}))
	assert.Empty(t, kindsOf(simulated{tokens: 10}, simulated{tokens: 10}, simulated{tokens: 1, mixesRanks: true}), "a leftover is no rank")
}

func TestLoadIsComparedWhileBothRan(t *testing.T) {
	early := simulated{tokens: 10, steps: 400}
	assert.Empty(t, kindsOf(early, simulated{tokens: 10, start: 3e9}), "one started late")
	assert.Empty(t, kindsOf(early, simulated{tokens: 10}, simulated{tokens: 10, start: 3e9}), "one was restarted")
	assert.Empty(t, kindsOf(early, simulated{tokens: 1, start: 3.9e9}), "ten steps together say nothing")
	assert.Equal(t, []string{"uneven_load"}, kindsOf(early, simulated{tokens: 20, start: 3e9}))
	assert.Equal(t, []string{"uneven_load"}, kindsOf(early, simulated{tokens: 5}, simulated{tokens: 5, start: 3e9}))
}

func TestUnevenRanks(t *testing.T) {
	assert.Equal(t, []string{"uneven_ranks"}, kindsOf(simulated{forwardMs: []int64{7, 9, 7}}))
	assert.Empty(t, kindsOf(simulated{forwardMs: []int64{7, 8, 7}}))
	assert.Empty(t, kindsOf(simulated{forwardMs: []int64{4}}, simulated{forwardMs: []int64{9}}), "they ran other batches")
}

func TestSamplingThatWaitsForTheDeviceIsNotSlow(t *testing.T) {
	assert.Equal(t, []string{"slow_sampling"}, kindsOf(simulated{change: func(_ int, s *records.Step) { s.Work = &records.Work{Sampling: s.BatchSize()} }}))
	assert.Empty(t, kindsOf(simulated{change: func(_ int, s *records.Step) { s.Work = &records.Work{Sampling: 8 + s.BatchSize()/10} }}))
}

func TestSamplingKernels(t *testing.T) {
	traced := func(ms value) simulated {
		return simulated{change: func(_ int, s *records.Step) { s.Set(measure.OperatorTime["sampling"], ms) }}
	}
	assert.Equal(t, []string{"slow_sampling"}, kindsOf(traced(3)))
	assert.Empty(t, kindsOf(traced(2)))
}

func TestSlowStepsOfNoKnownCause(t *testing.T) {
	slowEvery := func(n int) simulated {
		return simulated{change: func(i int, s *records.Step) {
			s.Slow = i%n == 0
			s.Set(measure.ExpectedDuration, 2)
		}}
	}
	assert.Equal(t, []string{"slow_steps"}, kindsOf(slowEvery(5)))
	assert.Empty(t, kindsOf(slowEvery(33)))
}

// adviceFor returns what to try, by kind, in a recording that has every finding that can name a setting.
func adviceFor(t *testing.T, engineName string) map[string]string {
	t.Helper()
	rec := recordingOf(simulated{gapMs: 3, forwardMs: []int64{7, 9, 7}, change: func(i int, s *records.Step) {
		s.Work = &records.Work{Sampling: s.BatchSize()}
		s.Set(measure.CacheUsage, value(i%3)/2)
	}})
	rec.Schedulers[0].Engine = engineName
	rec.Engines = []string{engineName}
	for i, r := range rec.Requests {
		r.Queue.Cause = []string{semconv.BatchLimit, semconv.KVCache}[i%2]
		r.Delays = []records.Interval{{Name: semconv.Interference, Start: r.Start, End: r.End}}
		r.Set(measure.FirstTokenDelay, 10)
		for _, part := range []string{semconv.Queue, semconv.Interference, semconv.KVTransfer} {
			r.Budget[slices.Index(semconv.BudgetParts, part)] = 10
		}
	}
	advice := map[string]string{}
	for _, finding := range Of(rec, false) {
		advice[finding.Kind] = finding.Try
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(advice)), []string{
		"kv_shortage", "batch_limit", "prefill_stalls_decode", "slow_sampling", "scheduler_overhead", "uneven_ranks",
		"kv_transfer", "front_end",
	})
	return advice
}

func TestAdviceNamesOnlyTheRecordedEnginesSettings(t *testing.T) {
	for _, name := range []string{"vllm", "mindie", "sglang", "another", ""} {
		advice := adviceFor(t, name)
		all := strings.Join(slices.Collect(maps.Values(advice)), "\n")
		for _, e := range engine.All {
			recorded := name == e.Name
			for topic, text := range e.Advice {
				assert.Equal(t, recorded, strings.Contains(all, text), "%v: %s's advice on topic %d", name, e.Name, topic)
			}
		}
		for kind, try := range advice {
			assert.Regexp(t, `^[A-Z](\S+ )+\S+\.$`, try, "%v: %s is still whole sentences", name, kind)
		}
	}
}

func TestEachSchedulerHasItsOwnFinding(t *testing.T) {
	rec := recordingOf(simulated{}, simulated{}, simulated{})
	for _, r := range rec.Requests {
		pid := r.Scheduler.PID
		r.Budget[slices.Index(semconv.BudgetParts, semconv.Decode)] = 10
		if pid > 0 {
			r.Budget[slices.Index(semconv.BudgetParts, semconv.Queue)] = value(50 - 20*pid)
			r.Queue = records.QueueWait{Cause: semconv.BatchLimit, Limit: 4 * pid, Scheduler: r.Scheduler}
		}
	}
	found := Of(rec, false)
	require.Len(t, found, 2)
	for i, want := range []struct {
		share    float64
		evidence string
	}{{30.0 / 70, " 4 requests were running"}, {10.0 / 70, " 8 requests were running"}} {
		assert.Equal(t, rec.Schedulers[i+1].String(), found[i].Scheduler)
		assert.InDelta(t, want.share, float64(found[i].Share), 1e-9)
		assert.Contains(t, strings.Join(found[i].Evidence, " "), want.evidence)
	}
}

func TestAFleetDoesNotRepeatAFindingForEveryPod(t *testing.T) {
	found := Of(recordingOf(slices.Repeat([]simulated{{gapMs: 3}}, 10)...), false)
	require.Len(t, found, 3)
	assert.Contains(t, found[2].Evidence, "Further schedulers with this finding, at a lower cost: 7.")
}

func TestALastingChangeOfSpeedIsFoundWithItsTime(t *testing.T) {
	// Each step takes 1 ms and 1 ms for each request, and one begins every 50 ms.
	findingsOf := func(factor func(i int) float64, batch func(i int) int) []Finding {
		return Of(recordingOf(simulated{steps: 2000, gapMs: 40, change: func(i int, s *records.Step) {
			s.Set(measure.BatchRequests, value(batch(i)))
			s.Set(measure.BatchTokens, value(batch(i)))
			s.Set(measure.BatchPrefillTokens, 0)
			s.Schedule = records.Period{}
			s.Execute.End = s.Execute.Start + int64(factor(i)*float64(1+batch(i))*1e6)
		}}), false)
	}
	between := func(from, to int, factor float64) func(int) float64 {
		return func(i int) float64 {
			if i >= from && i < to {
				return factor
			}
			return 1
		}
	}
	steady := func(i int) int { return 1 + i%8 }
	for factor, want := range map[float64]string{3: "3", 1.5: "1.5", 0.5: "0.5"} {
		found := findingsOf(between(1180, 2000, factor), steady)
		require.Len(t, found, 1)
		assert.Equal(t, "speed_change", found[0].Kind)
		assert.Contains(t, found[0].Evidence[0], "From "+time.Unix(60, 0).Format(time.RFC3339)+", steps took "+want)
	}
	assert.Empty(t, findingsOf(between(1000, 1200, 3), steady), "it was over in ten seconds")
	assert.Empty(t, findingsOf(between(0, 0, 1), func(i int) int { return steady(i) + 24*(i/1000) }), "only the load grew")
}
