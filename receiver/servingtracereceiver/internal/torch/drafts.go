package torch

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// weight is how much device work a pass launched, without communication, which may be a wait.
type weight struct{ pieces, time int64 }

// isDraftBeside reports whether a pass is of a much smaller model than another pass of the same batch.
func (w weight) isDraftBeside(other weight) bool {
	return w.pieces > 0 && (2*w.pieces < other.pieces || 4*w.time < other.time)
}

// foldDrafts turns SGLang's passes into steps. A draft model's pass is part of the step that
// checks its proposals, or of the step whose tokens it catches up with.
func (c *capture) foldDrafts(passes []hostSpan) []hostSpan {
	has := func(kind pass) bool {
		return slices.ContainsFunc(passes, func(p hostSpan) bool { return p.shape.pass == kind })
	}
	if !has(verifyPass) && !has(draftPass) {
		c.nameDrafts(passes, has(oldVerifyPass) || has(catchUpPass))
	}
	verifies := has(verifyPass) || has(oldVerifyPass)

	var steps, drafts []hostSpan
	// settle takes the waiting drafts, which no step has checked.
	settle := func(atEnd bool) {
		for i, draft := range drafts {
			if last := len(steps) - 1; i == 0 && last >= 0 && steps[last].thread == draft.thread && steps[last].shape.verifies() {
				steps[last].end = draft.end
				c.tally.foldedMarkers++
				continue
			}
			draft.shape.cutOff = atEnd && verifies
			steps = append(steps, draft)
		}
		drafts = drafts[:0]
	}
	for _, p := range passes {
		if len(drafts) > 0 && drafts[0].thread != p.thread {
			settle(true)
		}
		last := len(steps) - 1
		followsStep := len(drafts) == 0 && last >= 0 && steps[last].thread == p.thread
		switch kind := p.shape.pass; {
		case followsStep && p.shape.catchesUpWith(steps[last].shape):
			steps[last].end = p.end
			c.tally.foldedMarkers++
		case kind == draftPass || kind == catchUpPass:
			drafts = append(drafts, p)
		case len(drafts) > 0 && (p.shape.verifies() || kind == unknownPass):
			c.tally.foldedMarkers += len(drafts)
			p.start, drafts = drafts[0].start, drafts[:0]
			steps = append(steps, p)
		default:
			settle(false)
			steps = append(steps, p)
		}
	}
	settle(true)
	return steps
}

// catchesUpWith reports whether a pass gives the draft model the tokens of the step before it.
func (s *shape) catchesUpWith(step *shape) bool {
	isPrefill := step.phase == semconv.Prefill || step.phase == semconv.Mixed
	if isPrefill {
		return (s.pass == catchUpPass || s.pass == draftPass) && s.tokens > 0 && s.tokens == step.tokens
	}
	return s.pass == catchUpPass && step.verifies()
}

// nameDrafts finds the draft model's passes in a trace from before September 2026, where they bear the target's names.
func (c *capture) nameDrafts(passes []hostSpan, speculates bool) {
	weights := c.weigh(passes)
	twins := func(i, j int) bool {
		if j < 0 || j >= len(passes) || passes[i].thread != passes[j].thread {
			return false
		}
		return *passes[i].shape == *passes[j].shape && weights[i].isDraftBeside(weights[j])
	}
	for i, p := range passes {
		switch s := p.shape; {
		case s.pass == targetPass && s.phase == semconv.Decode && speculates:
			s.pass = draftPass
		case s.pass == oldVerifyPass && twins(i, i+1):
			s.pass = draftPass
		case s.pass == targetPass && s.phase == semconv.Prefill && twins(i, i-1):
			s.pass = catchUpPass
		}
	}
}

// withoutDraftsBefore takes back SGLang's last decode steps if a pass of a much larger model follows them, whose
// marker is unknown or missing. They may be its drafts, under the target's name.
func (c *capture) withoutDraftsBefore(steps []step, pass census) []step {
	const mostDrafts = 16
	if !c.isSGLang() {
		return steps
	}
	for n := 0; n < mostDrafts && len(steps) > 0; n++ {
		last := &steps[len(steps)-1]
		decodes := last.shape != nil && last.shape.pass == targetPass && last.shape.phase == semconv.Decode
		if !decodes || 2*last.device.kernels.sum() >= pass.sum() {
			break
		}
		c.tally.addMarker(uncheckedDraft, "")
		c.tally.ignored += last.device.total()
		steps = steps[:len(steps)-1]
	}
	return steps
}

func (c *capture) weigh(passes []hostSpan) []weight {
	t, weights := newTimeline(passes), make([]weight, len(passes))
	for _, w := range c.work.all {
		if w.launch == none || !w.isKernel() || c.kindOf(w) == kernel.Communication {
			continue
		}
		if at := t.slotOf(c.launches.at(int(w.launch))); at.where == inStep {
			weights[at.step].pieces++
			weights[at.step].time += w.length()
		}
	}
	return weights
}
