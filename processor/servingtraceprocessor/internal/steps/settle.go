package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

const (
	// stragglerWait is how long a step with a result stays open for slower ranks' stages.
	stragglerWait = int64(500 * time.Millisecond)
	// maxOpen is far above what pipelining keeps in flight, and what stragglerWait holds back.
	maxOpen = 256
)

// Deadline returns when the oldest open step settles if no further event comes,
// or event.EndOfTime. A step still without a result is given up after patience.
func (g *Engine) Deadline(patience int64) int64 {
	if len(g.Open) == 0 {
		return event.EndOfTime
	}
	step := g.Open[0]
	if len(g.Open) > maxOpen {
		return step.Activity
	}
	// Whether a reply is the result shows only in the output that follows the next one.
	byReplies := g.HandsOver && !g.HasWorkers
	for _, later := range g.Open[1:] {
		// Workers take steps in order: once a later one is done, so is this one.
		if at := g.finished(later); at != 0 && (byReplies || g.AwaitsRemote) {
			return at + stragglerWait
		} else if at != 0 {
			return at
		}
	}
	if g.finished(step) != 0 && (!byReplies || len(g.Open) == 1) {
		return step.Activity + stragglerWait
	}
	return step.Activity + patience
}

// finished returns when a step was seen to have its result, or zero if more is expected.
func (g *Engine) finished(step *Step) int64 {
	switch {
	case g.HandsOver && g.HasWorkers:
		return step.Sampled
	case g.HandsOver:
		return step.Replied
	}
	// Newer engines sample in a call of their own, which waits for the device.
	// The executor's call is then a mere launch.
	expectsSampling := g.Samples || (g.LastEnd == 0 && len(step.Runs) > 0)
	if expectsSampling && step.Sampled == 0 {
		return 0
	}
	return step.Returned
}

// output returns the run whose tokens the engine waits for, or nil if none has
// sampled. Unless the worker is known, it is the one started first.
func (g *Engine) output(step *Step) (found *Run) {
	for i := range step.Runs {
		switch run := &step.Runs[i]; {
		case run.SampleStart == 0:
		case run.Worker == g.Reporter:
			return run
		case found == nil || run.Worker.PID < found.Worker.PID:
			found = run
		}
	}
	return found
}

// result returns the end of a step's execute_model, or zero if it was not recorded.
func (g *Engine) result(step *Step) int64 {
	run := g.output(step)
	switch {
	case g.HandsOver && run != nil:
		return run.Done
	case g.HandsOver && !g.RepliesEarly:
		return step.Replied
	case step.Returned == 0:
		return 0
	case run == nil && g.SamplesApart > 0:
		return 0 // The call was a mere launch.
	case run == nil:
		return step.Returned
	case run.SampleStart < step.Returned:
		g.SamplesApart--
		return step.Returned
	}
	// In an engine that samples within the call, this is a straggler. A step whose
	// beginning was missed cannot tell: the other ranks' sampling may be missing too.
	if step.ScheduleEnd != 0 {
		g.SamplesApart++
	}
	if g.SamplesApart > 0 {
		return run.Done
	}
	return step.Returned
}

// Settle closes the oldest open step and returns it, with the number of stages
// that turned out to lie in no step.
func (g *Engine) Settle() (step *Step, outside int) {
	step = g.Open[0]
	g.Open = slices.Delete(g.Open, 0, 1)
	end, previous := g.result(step), max(g.LastEnd, step.NotBefore)
	// A step that was handed over early starts when the one before it ends.
	startLost := step.HandOver == 0 || (g.LastCut && step.NotBefore == 0 && (step.Overlapped || g.RepliesEarly))
	g.LastEnd, g.LastCut = max(g.LastEnd, end), end == 0
	if end == 0 || startLost {
		return step, len(step.Stages)
	}
	step.Start, step.End = min(max(step.HandOver, previous), end), end
	step.Overlapped = step.Overlapped || step.Start > step.HandOver
	return step, g.claimLoose(step)
}

// Recycle takes back the memory of a settled step that is no longer used.
func (g *Engine) Recycle(step *Step) {
	g.spareStages = step.Stages[:0]
}
