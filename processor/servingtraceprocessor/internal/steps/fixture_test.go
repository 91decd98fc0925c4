package steps_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// The tests give times in milliseconds.
const (
	ms       = int64(time.Millisecond)
	patience = 60_000 * ms
)

var (
	byCall     = event.Traits{StepEnd: event.EndsWithCall}
	bySampling = event.Traits{StepEnd: event.EndsWithCallOrSampling}
	byWorkers  = event.Traits{StepEnd: event.EndsOnWorkers}
)

// rig feeds one scheduler, which has pid 1. Its requests are "a" and "b", with serial numbers 1 and 2.
type rig struct {
	*steps.Scheduler
	unmatched int64
}

func newRig(traits event.Traits) *rig {
	r := &rig{}
	env := &steps.Environment{
		SerialOf:        func(id string) uint64 { return map[string]uint64{"a": 1, "b": 2}[id] },
		UnmatchedStages: &r.unmatched,
	}
	r.Scheduler = steps.NewScheduler(0, &event.Event{Process: &event.Process{Host: "here", PID: 1, Traits: traits}}, env)
	return r
}

func listOf(id string) *event.Members { return new(event.ListBuilder).List(event.Bare([]byte(id))) }

func (r *rig) event(kind event.Kind, start, end int64) *event.Event {
	return &event.Event{Kind: kind, Start: start * ms, End: end * ms, Process: &r.Process, Members: listOf("a")}
}

// schedule opens a step in which "a" decodes.
func (r *rig) schedule(start, end int64) *steps.Step {
	step := r.Schedule(r.event(event.Scheduled, start, end))
	step.Shape, step.Members = steps.Shape{Requests: 1, Tokens: 1}, []uint64{1}
	return step
}

func (r *rig) execute(start, end int64) { r.Execute(r.event(event.Executed, start, end)) }

func (r *rig) handOver(start, end int64) { r.HandOver(r.event(event.HandedOver, start, end)) }

func (r *rig) reply(at int64) { r.Reply(r.event(event.Replied, at, at)) }

func stageEvent(host string, pid int64, role event.Role, start, end int64) *event.Event {
	worker := &event.Process{Host: host, PID: pid}
	return &event.Event{Kind: event.Stage, Role: role, Start: start * ms, End: end * ms, Process: worker}
}

func (r *rig) stage(pid int64, role event.Role, start, end int64) {
	r.AddStage(stageEvent("here", pid, role, start, end))
}

// settleAll describes each step as "start-end", or as "cut" if it has no result.
// Its stages follow as "pid:start-end".
func (r *rig) settleAll() (settled []string) {
	for r.HasOpenSteps() {
		step := r.Settle()
		text := "cut"
		if step.HasResult() {
			text = fmt.Sprintf("%d-%d", step.Start/ms, step.End/ms)
			for _, stage := range step.Stages {
				text += fmt.Sprintf(" %d:%d-%d", stage.Worker.PID, stage.Start/ms, stage.End/ms)
			}
		}
		settled = append(settled, text)
		r.Finish(step)
	}
	return settled
}

// scenario is some events, and what settleAll then gives.
type scenario struct {
	name   string
	events func(*rig)
	want   []string
}

func runScenarios(t *testing.T, traits event.Traits, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			r := newRig(traits)
			s.events(r)
			assert.Equal(t, s.want, r.settleAll())
		})
	}
}
