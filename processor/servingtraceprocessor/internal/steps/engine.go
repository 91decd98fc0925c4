package steps

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Engine is one scheduler with its workers.
type Engine struct {
	Process event.Process
	// Thread is that of the scheduler, if its process can have several.
	Thread int64
	Rank   string
	// Open holds the steps that have not settled, oldest first.
	Open []*Step
	// Load is the latest reading of the queues and the cache.
	Load event.Figures
	// Loose holds the stages that no step has claimed yet.
	Loose  []Stage
	Remote []remoteWorker
	// AwaitsRemote is whether workers on other hosts may exist.
	AwaitsRemote bool
	Baseline     baseline.Baseline
	// LastEnd is the end of the last step that settled.
	LastEnd int64
	// Samples is whether its workers record their sampling.
	Samples bool
	// SamplesApart counts the steps that sampled after the executor's call, less those that sampled in it.
	SamplesApart int64
	// LastHeavyEnd is the end of the last step that prefilled or was slow.
	LastHeavyEnd int64
	// LastCut is whether the end of the last step is unknown.
	LastCut bool
	// Heard is the end of the latest event of any step or worker.
	Heard int64
	// HandsOver is whether the scheduler records only the hand-over of a batch, not its result.
	HandsOver bool
	// HasWorkers is whether any worker's file is being read.
	HasWorkers bool
	// RepliesEarly is whether the workers answer before they have the result.
	RepliesEarly bool
	// Reporter is the worker whose result the scheduler gets, if that is known.
	Reporter Worker

	spareStages []Stage
}

// Schedule opens a step for a scheduling pass.
func (g *Engine) Schedule(e *event.Event, source ids.Source) *Step {
	g.hear(e)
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
		Load: slices.Clone(g.Load), Rank: cmp.Or(g.Rank, e.Process.Rank), Activity: e.End,
	}
	step.Stages, g.spareStages = g.spareStages, nil
	g.Open = append(g.Open, step)
	return step
}

// Execute notes that the executor's call for a batch has ended. It returns a new
// step if the batch's scheduling pass was not recorded.
func (g *Engine) Execute(e *event.Event, source ids.Source) (opened *Step) {
	step, opened := g.pair(e, source)
	// A call that ended on another thread has lost its start. The end of the pass stands in.
	step.Returned, step.Overlapped = e.End, e.Start == 0
	return opened
}

// Return is Execute for an event that names its step by time. It reports false
// if that step's scheduling pass was not recorded.
func (g *Engine) Return(e *event.Event) bool {
	g.hear(e)
	if at := slices.IndexFunc(g.Open, func(s *Step) bool { return s.ScheduleEnd == e.Start && s.Returned == 0 }); at >= 0 {
		g.Open[at].Returned, g.Open[at].Activity = e.End, e.End
		return true
	}
	// The steps that were handed over meanwhile had to wait for it.
	for _, step := range g.Open {
		if step.Returned == 0 {
			step.NotBefore = e.End
		}
	}
	return false
}

// NoteGap is told that events were lost. They may have held the result of the
// step before one in flight, which is when that one began.
func (g *Engine) NoteGap() {
	for _, step := range g.Open {
		if step.Returned == 0 {
			step.HandOver = 0
		}
	}
	g.Load = nil
}

// Wrote reports whether an event is from this scheduler.
func (g *Engine) Wrote(e *event.Event) bool {
	return g.Process.PID == e.Process.PID && g.Thread == e.Thread && g.Process.Host == e.Process.Host
}

// HandOver is Execute for a call that only sends the batch to the workers.
func (g *Engine) HandOver(e *event.Event, source ids.Source) (opened *Step) {
	g.HandsOver = true
	step, opened := g.pair(e, source)
	step.HandedOver = true
	return opened
}

// Reply notes an answer of the workers. The scheduler has one batch out at a time.
func (g *Engine) Reply(e *event.Event) {
	g.hear(e)
	if len(g.Open) == 0 {
		return
	}
	// Without the workers' files every step is a silence.
	if step := g.Open[len(g.Open)-1]; step.Replied == 0 && (!g.HasWorkers || g.RepliesEarly || step.Interrupted == 0) {
		step.Replied, step.Activity = cmp.Or(e.Start, e.End), e.End
	}
}

// Backlog reports whether the engine may have requests besides those of its latest step.
func (g *Engine) Backlog() bool {
	waiting, known := g.Load.Get(event.Waiting)
	running, _ := g.Load.Get(event.Running)
	swapped, _ := g.Load.Get(event.Swapped)
	return !known || waiting+swapped > 0 || (len(g.Open) > 0 && int64(running) > g.Open[len(g.Open)-1].Shape.Requests)
}

// Idle returns for how long before an event nothing was heard of any step.
func (g *Engine) Idle(e *event.Event) int64 {
	return cmp.Or(e.Start, e.End) - g.Heard
}

func (g *Engine) hear(e *event.Event) {
	if g.Idle(e) >= ShortestHole {
		for _, step := range g.Open {
			step.Interrupted = cmp.Or(step.Interrupted, g.Heard+ShortestHole)
		}
	}
	for _, step := range g.Open {
		if e.Start != 0 && e.Start < step.Interrupted && e.End >= step.Interrupted {
			step.Interrupted = 0 // This long span was the silence.
		}
	}
	g.Heard = max(g.Heard, e.End)
}

// NoteLateOutput is told of output that came after the request's next step was
// scheduled. If that step has been answered too, answers do not wait for results.
func (g *Engine) NoteLateOutput() {
	if n := len(g.Open); n > 0 && g.Open[n-1].Replied != 0 {
		g.RepliesEarly = true
	}
}

func (g *Engine) pair(e *event.Event, source ids.Source) (step, opened *Step) {
	g.hear(e)
	lead := e.Members.First()
	at := slices.IndexFunc(g.Open, func(s *Step) bool {
		return s.Returned == 0 && !s.HandedOver && s.LeadTurn == lead.Turn && s.Lead == string(lead.ID)
	})
	if at < 0 {
		opened = g.open(e, source)
		at = len(g.Open) - 1
		// It goes before the steps that were scheduled while it ran.
		for ; at > 0 && g.Open[at-1].Returned == 0 && !g.Open[at-1].HandedOver && g.Open[at-1].Began() > g.LastEnd && g.Open[at-1].Began() > e.Start; at-- {
			g.Open[at], g.Open[at-1] = g.Open[at-1], g.Open[at]
		}
	}
	step = g.Open[at]
	step.HandOver, step.Activity = max(step.HandOver, e.Start), max(step.Activity, e.End)
	return step, opened
}
