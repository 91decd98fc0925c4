package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

const (
	// Never is the deadline of an engine that waits for nothing.
	Never = event.EndOfTime
	// stragglerWait is how long a step with a result stays open for slower ranks' stages.
	stragglerWait = int64(500 * time.Millisecond)
	// maxOpen is far above what pipelining keeps in flight.
	maxOpen = 64
)

// Engine is one scheduler with its workers.
type Engine struct {
	Process event.Process
	// Open holds the steps that have not settled, oldest first.
	Open []*Step
	// Load is the latest reading of the queues and the cache.
	Load event.Figures
	// Loose holds the stages that no step has claimed yet.
	Loose []Stage
	// LastEnd is the end of the last step that settled.
	LastEnd int64
	// Samples is whether its workers record their sampling.
	Samples bool
}

// Schedule opens a step for a scheduling pass.
func (g *Engine) Schedule(e *event.Event, source ids.Source) *Step {
	step := g.open(e, source)
	step.ScheduleStart, step.ScheduleEnd, step.HandOver = e.Start, e.End, e.End
	if e.Start == 0 {
		step.ScheduleEnd = 0
	}
	return step
}

func (g *Engine) open(e *event.Event, source ids.Source) *Step {
	lead := e.Members.First()
	step := &Step{
		Ref:  source.Step(g.Process.Host, g.Process.PID, e.End),
		Lead: string(lead.ID), LeadTurn: lead.Turn,
		Load: slices.Clone(g.Load), Rank: e.Process.Rank, Activity: e.End,
	}
	g.Open = append(g.Open, step)
	return step
}

// Execute notes that the executor's call for a batch has ended. It returns a new
// step if the batch's scheduling pass was not recorded.
func (g *Engine) Execute(e *event.Event, source ids.Source) (opened *Step) {
	lead := e.Members.First()
	at := slices.IndexFunc(g.Open, func(s *Step) bool {
		return s.Returned == 0 && s.LeadTurn == lead.Turn && s.Lead == string(lead.ID)
	})
	if at < 0 {
		opened = g.open(e, source)
		at = len(g.Open) - 1
		// It goes before the steps that were scheduled while it ran.
		for ; at > 0 && g.Open[at-1].Returned == 0 && g.Open[at-1].Began() > g.LastEnd && g.Open[at-1].Began() > e.Start; at-- {
			g.Open[at], g.Open[at-1] = g.Open[at-1], g.Open[at]
		}
	}
	step := g.Open[at]
	// A call that ended on another thread has lost its start. The end of the pass stands in.
	step.HandOver = max(step.HandOver, e.Start)
	step.Returned, step.Activity, step.Overlapped = e.End, e.End, e.Start == 0
	return opened
}

// Deadline returns when the oldest open step settles if no further event comes.
// A step still without a result is given up after patience.
func (g *Engine) Deadline(patience int64) int64 {
	if len(g.Open) == 0 {
		return Never
	}
	step := g.Open[0]
	complete := step.Returned != 0 && !g.awaitsSampling(step)
	for _, later := range g.Open[1:] {
		// Workers take steps in order: once a later one is done, so is this one.
		if later.Returned != 0 && (complete || !g.awaitsSampling(later)) {
			return later.Returned
		}
	}
	switch {
	case len(g.Open) > maxOpen:
		return step.Activity
	case complete:
		return step.Activity + stragglerWait
	}
	return step.Activity + patience
}

// awaitsSampling reports whether the executor's call may have been a mere launch:
// newer engines sample in a call of their own, which waits for the device.
func (g *Engine) awaitsSampling(step *Step) bool {
	expected := g.Samples || (g.LastEnd == 0 && len(step.Runs) > 0 && step == g.Open[0])
	return expected && step.sampled(g.Process.Host) == 0
}

// Settle closes the oldest open step and returns it, with the number of loose
// stages that turned out to lie in no step.
func (g *Engine) Settle() (step *Step, outside int) {
	step = g.Open[0]
	g.Open = slices.Delete(g.Open, 0, 1)
	if step.Returned == 0 || step.HandOver == 0 {
		return step, len(step.Stages)
	}
	step.End = max(step.Returned, step.sampled(g.Process.Host))
	step.Start = min(max(step.HandOver, g.LastEnd), step.End)
	step.Overlapped = step.Overlapped || step.Start > step.HandOver
	g.LastEnd = step.End
	return step, g.claimLoose(step)
}
