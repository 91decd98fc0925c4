package findings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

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
				Scheduler: id, Phase: semconv.Decode, Start: at, Sampling: records.Unknown,
				Schedule: records.Interval{Start: at - 1e5, End: at}, Execute: records.Interval{Start: at, End: at + 10e6},
			}
			step.Set(measure.BatchRequests, value(1+i%8))
			step.Set(measure.BatchTokens, e.tokens)
			if e.change != nil {
				e.change(i, step)
			}
			scheduler.Steps = append(scheduler.Steps, step)
			rec.Requests = append(rec.Requests, &records.Request{Start: at, End: step.Execute.End, Budget: make([]value, len(semconv.BudgetParts))})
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
	assert.Equal(t, []string{"uneven_load"}, kindsOf(simulated{tokens: 16}, simulated{tokens: 10}))
	assert.Empty(t, kindsOf(simulated{tokens: 14}, simulated{tokens: 10}))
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
	assert.Equal(t, []string{"slow_sampling"}, kindsOf(simulated{change: func(_ int, s *records.Step) { s.Sampling = s.BatchSize() }}))
	assert.Empty(t, kindsOf(simulated{change: func(_ int, s *records.Step) { s.Sampling = 8 + s.BatchSize()/10 }}))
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
func adviceFor(t *testing.T, engines ...string) map[string]string {
	t.Helper()
	rec := recordingOf(simulated{gapMs: 3, forwardMs: []int64{7, 9, 7}, change: func(i int, s *records.Step) {
		s.Sampling = s.BatchSize()
		s.Set(measure.Waiting, 5)
		s.Set(measure.CacheUsage, value(i%3)/2)
	}})
	rec.Engines = engines
	for _, r := range rec.Requests {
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
	for _, engines := range [][]string{{"vllm"}, {"mindie"}, {"sglang"}, {"another"}, {"vllm", "mindie"}, nil} {
		advice := adviceFor(t, engines...)
		all := strings.Join(slices.Collect(maps.Values(advice)), "\n")
		for _, e := range engine.All {
			recorded := slices.Equal(engines, []string{e.Name})
			for topic, text := range e.Advice {
				assert.Equal(t, recorded, strings.Contains(all, text), "%v: %s's advice on topic %d", engines, e.Name, topic)
			}
		}
		for kind, try := range advice {
			assert.Regexp(t, `^[A-Z](\S+ )+\S+\.$`, try, "%v: %s is still whole sentences", engines, kind)
		}
	}
}
