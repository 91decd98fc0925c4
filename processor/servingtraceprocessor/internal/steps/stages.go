package steps

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
)

// maxLoose bounds the stages that wait for a step while the engine is idle.
const maxLoose = 4 * maxStages

// AddStage gives a stage to its step, and returns how many stages were let go
// for lying in none.
//
// Time alone cannot place a stage: a slow rank is still sampling when the next
// step begins, and with asynchronous scheduling a worker starts on a step before
// the engine has the last one's result. So each worker's forward passes are
// paired with the steps in order, and its other stages go with the forward pass
// that they lead up to or follow. If lists is not nil, it says which steps a
// forward pass can be of.
func (g *Engine) AddStage(e *event.Event, lists func(*Step) bool) (outside int) {
	stage := Stage{Name: e.Name, Role: e.Role, Start: e.Start, End: e.End, Worker: Worker{PID: e.Process.PID, Host: e.Process.Host}}
	if e.Details != nil {
		stage.Attributes = e.Details.Attributes
	}
	if stage.Worker.Host != g.Process.Host {
		if e.Role == event.Report {
			return 0
		}
		return g.addRemote(stage, e)
	}
	g.hear(e)
	var step *Step
	g.HasWorkers = g.HasWorkers || e.Role != event.Anywhere
	switch e.Role {
	case event.Report:
		g.Reporter = stage.Worker
		return 0
	case event.Forward, event.ForwardAhead:
		g.RepliesEarly = g.RepliesEarly || e.Role == event.ForwardAhead
		step = g.beginRun(stage, e.Thread, lists)
	case event.Sample, event.After:
		step = g.continueRun(stage, e.Thread)
	case event.Anywhere:
		step = g.enclosedRun(stage)
	case event.Before:
	}
	if step != nil {
		step.attach(stage)
		step.Rank = cmp.Or(step.Rank, e.Process.Rank)
		return 0
	}
	if len(g.Loose) >= maxLoose {
		outside = maxLoose / 2
		g.Loose = slices.Delete(g.Loose, 0, outside)
	}
	g.Loose = append(g.Loose, stage)
	return outside
}

// beginRun pairs a forward pass with the oldest step that it can belong to. The
// check of times keeps a warm-up pass or a dropped row from shifting later pairs.
func (g *Engine) beginRun(forward Stage, thread int64, lists func(*Step) bool) *Step {
	for i, step := range g.Open {
		if step.run(forward.Worker) != nil || g.overBy(i, forward.Start) || step.interruptedBefore(forward.Start) || step.dispatched() > forward.Start {
			continue
		}
		if lists != nil && !lists(step) {
			continue
		}
		step.Runs = append(step.Runs, Run{Worker: forward.Worker, Thread: thread, ForwardStart: forward.Start, ForwardEnd: forward.End})
		g.claimLeading(step, &forward)
		return step
	}
	return nil
}

// claimLeading gives a step the loose stages that lead up to a worker's forward pass, or lie in it.
func (g *Engine) claimLeading(step *Step, forward *Stage) {
	// Every worker has stages here, so the others' are not copied.
	for i := 0; i < len(g.Loose); i++ {
		stage := &g.Loose[i]
		if stage.Worker != forward.Worker {
			continue
		}
		inside := stage.Role == event.Anywhere && stage.Start >= forward.Start
		leads := stage.Role == event.Before && stage.Start >= step.dispatched() && stage.End <= forward.Start
		if inside || leads {
			step.attach(*stage)
			g.Loose = slices.Delete(g.Loose, i, i+1)
			i--
		}
	}
}

// overBy reports whether the scheduler had the i-th open step's result by a time.
func (g *Engine) overBy(i int, at int64) bool {
	answered := g.Open[i].Returned
	if g.RepliesEarly {
		// The next step's answer carries this one's result.
		i++
	}
	if answered == 0 && i < len(g.Open) {
		answered = g.Open[i].Replied
	}
	return answered != 0 && answered < at
}

func (g *Engine) lastRun(worker Worker) (*Step, *Run) {
	for _, step := range slices.Backward(g.Open) {
		if run := step.run(worker); run != nil {
			return step, run
		}
	}
	return nil, nil
}

func (g *Engine) continueRun(stage Stage, thread int64) *Step {
	step, run := g.lastRun(stage.Worker)
	// A second sampling, or a stage after the next step was prepared, is of a
	// run whose forward pass was not recorded.
	if run == nil || (run.SampleStart != 0 && stage.Role == event.Sample) || g.movedOn(stage, run) || step.interruptedBefore(stage.Start) {
		if stage.Role != event.Sample {
			return nil
		}
		if step = g.latestBefore(stage); step == nil || g.followsUnpaired(stage) {
			g.noteUnrecordedStep(stage)
			return nil
		}
		step.Runs = append(step.Runs, Run{Worker: stage.Worker, Thread: thread})
		run = &step.Runs[len(step.Runs)-1]
	}
	if run.Thread != thread {
		return nil
	}
	run.Done = stage.End
	if stage.Role == event.Sample {
		run.SampleStart = stage.Start
		g.Samples, step.Sampled = true, cmp.Or(step.Sampled, stage.End)
	}
	return step
}

// followsUnpaired reports whether a worker that runs ahead is sampling for a
// forward pass that belongs to no recorded step.
func (g *Engine) followsUnpaired(sampling Stage) bool {
	return slices.ContainsFunc(g.Loose, func(loose Stage) bool {
		return loose.Role == event.ForwardAhead && loose.Worker == sampling.Worker && loose.End > g.LastEnd
	})
}

// noteUnrecordedStep is told of sampling that belongs to no open step. The steps
// that were handed over meanwhile had to wait for it.
func (g *Engine) noteUnrecordedStep(sampling Stage) {
	for _, step := range g.Open {
		if g.HandsOver && len(step.Runs) == 0 {
			step.NotBefore = sampling.End
		}
	}
}

// movedOn reports whether a worker that has sampled has since prepared another step.
func (g *Engine) movedOn(stage Stage, run *Run) bool {
	return run.SampleStart != 0 && slices.ContainsFunc(g.Loose, func(loose Stage) bool {
		return loose.Worker == stage.Worker && loose.Role == event.Before && loose.Start >= run.Done
	})
}

// latestBefore returns the step that a worker's sampling is of when no forward
// pass tells: the oldest that still runs, or else the last that returned.
func (g *Engine) latestBefore(stage Stage) (found *Step) {
	for i, step := range g.Open {
		if step.run(stage.Worker) != nil || step.dispatched() > stage.Start || step.interruptedBefore(stage.Start) {
			continue
		}
		found = step
		if step.Returned == 0 && !g.overBy(i, stage.Start) {
			break
		}
	}
	return found
}

// enclosedRun returns the step whose forward pass a stage wraps.
func (g *Engine) enclosedRun(stage Stage) *Step {
	step, run := g.lastRun(stage.Worker)
	if run == nil || run.ForwardStart < stage.Start || stage.Start < step.dispatched() || step.interruptedBefore(stage.Start) {
		return nil
	}
	return step
}

// claimLoose gives a settled step the loose stages that lie within it, and lets
// go of older ones.
func (g *Engine) claimLoose(step *Step) (outside int) {
	g.Loose = slices.DeleteFunc(g.Loose, func(stage Stage) bool {
		run := step.run(stage.Worker)
		paired := run != nil && run.ForwardEnd != 0 && stage.Role != event.Anywhere
		switch {
		case stage.Start < step.Began():
			outside++
		case stage.End <= step.End && !paired:
			step.attach(stage)
		default:
			return false
		}
		return true
	})
	return outside
}
