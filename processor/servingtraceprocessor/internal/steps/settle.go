package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

const (
	// stragglerWait is how long a step with a result stays open for slower ranks' stages.
	stragglerWait = int64(500 * time.Millisecond)
	// maxOpen is far above what pipelining keeps in flight.
	maxOpen = 64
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
		if at := g.finished(later); at != 0 && byReplies {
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
		return g.sampled(step)
	case g.HandsOver:
		return step.Replied
	}
	// Newer engines sample in a call of their own, which waits for the device.
	// The executor's call is then a mere launch.
	expectsSampling := g.Samples || (g.LastEnd == 0 && len(step.Runs) > 0)
	if expectsSampling && g.sampled(step) == 0 {
		return 0
	}
	return step.Returned
}

// sampled returns when the tokens were ready, or zero. The engine waits for one
// worker only, so a straggler does not count; nor does another host's clock.
func (g *Engine) sampled(step *Step) (at int64) {
	for _, run := range step.Runs {
		switch {
		case !run.Sampled || run.Worker.Host != g.Process.Host:
		case run.Worker == g.Reporter:
			return run.Done
		case at == 0 || run.Done < at:
			at = run.Done
		}
	}
	return at
}

// result returns the end of a step's execute_model, or zero if it was not recorded.
func (g *Engine) result(step *Step) int64 {
	sampled := g.sampled(step)
	switch {
	case step.Returned != 0:
		return max(step.Returned, sampled)
	case !g.HandsOver:
		return 0
	case sampled != 0 || g.RepliesEarly:
		return sampled
	}
	return step.Replied
}

// Settle closes the oldest open step and returns it, with the number of stages
// that turned out to lie in no step.
func (g *Engine) Settle() (step *Step, outside int) {
	step = g.Open[0]
	g.Open = slices.Delete(g.Open, 0, 1)
	if step.HandOver != 0 {
		step.End = g.result(step)
	}
	if !step.Settled() {
		return step, len(step.Stages)
	}
	step.Start = min(max(step.HandOver, g.LastEnd), step.End)
	step.Overlapped = step.Overlapped || step.Start > step.HandOver
	g.LastEnd = step.End
	return step, g.claimLoose(step)
}

// Idle returns for how long before a time the engine showed no work on any step.
func (g *Engine) Idle(at int64) int64 {
	last := g.LastEnd
	for _, step := range g.Open {
		last = max(last, step.Activity)
	}
	return at - last
}
