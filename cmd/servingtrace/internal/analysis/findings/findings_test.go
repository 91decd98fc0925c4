package findings

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// engine describes a scheduler's decode steps of 10 ms, 100 by default, with batch sizes from 1 to 8.
type engine struct {
	start, gapMs int64
	steps        int
	role         string
	tokens       value
	forwardMs    []int64
	change       func(i int, step *records.Step)
}

func kindsOf(engines ...engine) (kinds []string) {
	run := &records.Run{}
	for _, e := range engines {
		scheduler := &records.Scheduler{Role: e.role}
		run.Schedulers = append(run.Schedulers, scheduler)
		for i := range cmp.Or(e.steps, 100) {
			at := e.start + 1e9 + int64(i)*(10+e.gapMs)*1e6
			step := &records.Step{
				Scheduler: scheduler, Phase: semconv.Decode, Start: at, Requests: value(1 + i%8), Tokens: e.tokens, Sampling: records.Unknown,
				Schedule: records.Interval{Start: at - 1e5, End: at}, Execute: records.Interval{Start: at, End: at + 10e6},
			}
			if e.change != nil {
				e.change(i, step)
			}
			scheduler.Steps = append(scheduler.Steps, step)
			run.Requests = append(run.Requests, &records.Request{Start: at, End: step.Execute.End, Budget: make([]value, len(semconv.BudgetParts))})
		}
		run.Steps = append(run.Steps, scheduler.Steps...)
		for _, ms := range e.forwardMs {
			worker := &records.Worker{Scheduler: scheduler}
			for _, step := range scheduler.Steps {
				worker.Forwards = append(worker.Forwards, records.Forward{Step: step, Start: step.Start, End: step.Start + ms*1e6})
			}
			run.Workers = append(run.Workers, worker)
		}
	}
	for _, finding := range Of(run, false) {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}

func TestSchedulerOverhead(t *testing.T) {
	assert.Equal(t, []string{"scheduler_overhead"}, kindsOf(engine{gapMs: 3}))
	assert.Empty(t, kindsOf(engine{gapMs: 2}))
	assert.Empty(t, kindsOf(engine{gapMs: 5000}), "the engine was idle")
}

func TestUnevenLoad(t *testing.T) {
	assert.Equal(t, []string{"uneven_load"}, kindsOf(engine{tokens: 16}, engine{tokens: 10}))
	assert.Empty(t, kindsOf(engine{tokens: 14}, engine{tokens: 10}))
	assert.Empty(t, kindsOf(engine{tokens: 50}, engine{tokens: 10, start: 60e9}), "one ran after the other")
	assert.Empty(t, kindsOf(engine{tokens: 50, role: semconv.Prefill}, engine{tokens: 10, role: semconv.Decode}))
}

func TestLoadIsComparedWhileBothRan(t *testing.T) {
	early := engine{tokens: 10, steps: 400}
	assert.Empty(t, kindsOf(early, engine{tokens: 10, start: 3e9}), "one started late")
	assert.Empty(t, kindsOf(early, engine{tokens: 10}, engine{tokens: 10, start: 3e9}), "one was restarted")
	assert.Empty(t, kindsOf(early, engine{tokens: 1, start: 3.9e9}), "ten steps together say nothing")
	assert.Equal(t, []string{"uneven_load"}, kindsOf(early, engine{tokens: 20, start: 3e9}))
	assert.Equal(t, []string{"uneven_load"}, kindsOf(early, engine{tokens: 5}, engine{tokens: 5, start: 3e9}))
}

func TestUnevenRanks(t *testing.T) {
	assert.Equal(t, []string{"uneven_ranks"}, kindsOf(engine{forwardMs: []int64{7, 9, 7}}))
	assert.Empty(t, kindsOf(engine{forwardMs: []int64{7, 8, 7}}))
	assert.Empty(t, kindsOf(engine{forwardMs: []int64{4}}, engine{forwardMs: []int64{9}}), "they ran other batches")
}

func TestSamplingThatWaitsForTheDeviceIsNotSlow(t *testing.T) {
	assert.Equal(t, []string{"slow_sampling"}, kindsOf(engine{change: func(_ int, s *records.Step) { s.Sampling = s.Requests }}))
	assert.Empty(t, kindsOf(engine{change: func(_ int, s *records.Step) { s.Sampling = 8 + s.Requests/10 }}))
}

func TestSamplingKernels(t *testing.T) {
	traced := func(ms value) engine {
		return engine{change: func(_ int, s *records.Step) { s.Device = &records.Device{Operators: []value{1, 4, 0, ms, 1}} }}
	}
	assert.Equal(t, []string{"slow_sampling"}, kindsOf(traced(3)))
	assert.Empty(t, kindsOf(traced(2)))
}

func TestSlowStepsOfNoKnownCause(t *testing.T) {
	slowEvery := func(n int) engine {
		return engine{change: func(i int, s *records.Step) { s.Slow, s.Expected = i%n == 0, 2 }}
	}
	assert.Equal(t, []string{"slow_steps"}, kindsOf(slowEvery(5)))
	assert.Empty(t, kindsOf(slowEvery(33)))
}
