package torch

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/kernel"
)

// step is one pass of the model. Intervals that the trace does not show are zero.
type step struct {
	// hostSpan is the marker, or what stands in for it.
	hostSpan
	schedule, engine interval
	// sample is the sampling that follows the marker, until host and device are done with it.
	sample        interval
	hasSampleCall bool
	device        deviceTimes
	// deviceFree is when the device was done with earlier passes.
	deviceFree int64

	// stray is the time of the device work that may or may not be this step's.
	stray int64
	// straySpan covers the part of it that the marker itself may have launched.
	straySpan interval
	// lacksWork and lacksSampling are whether the marker, or the sampling, launched work that the trace lacks.
	lacksWork, lacksSampling bool
	// deviceUnknown withholds all device times, spanUnclear the span, and samplingUnclear those that include the sampling.
	deviceUnknown, spanUnclear, samplingUnclear bool
	// incomplete is whether the step's length is in doubt.
	incomplete bool
}

func (s *step) done() int64 { return max(s.end, s.device.span.end) }

func (s *step) addStray(w *work, at where) {
	s.stray += w.length()
	if at == inStep || at == onOtherThread {
		s.straySpan = s.straySpan.join(w.interval)
	}
}

// steps returns the whole steps that did some work, in order. It uses up the capture.
func (c *capture) steps() []step {
	for r := range c.spans {
		c.spans[r] = outermost(c.spans[r])
	}
	c.link()
	frames := c.frames()
	if len(frames) == 0 {
		return nil
	}
	t, steps := newTimeline(frames), make([]step, len(frames))
	c.firstStart = never
	for i, frame := range frames {
		steps[i].hostSpan = frame
		c.firstStart = min(c.firstStart, frame.start)
		c.addContext(steps, i)
	}
	c.addSampleCalls(steps, t)
	c.linkGraphs(t)
	c.dropRepeatedCollectives()
	byStep := c.distribute(steps, t)
	c.findMissingWork(steps, t)
	steps = c.addWorkTo(steps, byStep)
	c.findMissingMarkers(frames)

	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.start, b.start) })
	whole := c.countWhole(steps)
	for i := range steps {
		c.tally.used += steps[i].device.total()
	}
	steps = steps[:whole]
	for i := range steps {
		s := &steps[i]
		c.judge(s)
		if i == 0 {
			continue
		}
		previous := &steps[i-1]
		s.deviceFree = max(s.deviceFree, previous.done(), previous.sample.end)
		// How long it waited for the device is not known either.
		s.incomplete = s.incomplete || previous.deviceUnknown || previous.lacksSampling
	}
	return steps
}

// addWorkTo measures each step's device work, and returns the steps that ran the model.
func (c *capture) addWorkTo(all []step, byStep []launched) []step {
	kept := all[:0]
	// passEnd is when the device was done with the last pass that is no step.
	var passEnd int64
	var beside census
	followsPass := false
	skipPass := func(indexes []int32) {
		passEnd, followsPass = max(passEnd, c.endOf(indexes)), true
		kept = c.withoutDraftsBefore(kept, c.censusOf(indexes))
	}
	leaveOut := func(indexes []int32) {
		if c.leaveOut(indexes, beside) {
			skipPass(indexes)
		}
	}
	for i, work := range byStep {
		s := all[i]
		s.device.kernels = c.censusOf(work.in)
		isStep := c.didWork(&s)
		if isStep {
			beside = s.device.kernels
		}
		leaveOut(work.before)
		if !isStep {
			c.dismiss(&s, work)
			passEnd = max(passEnd, c.endOf(work.in))
			if s.shape != nil && s.shape.pass == unknownPass {
				skipPass(work.in)
			}
			leaveOut(work.after)
			continue
		}
		s.deviceFree = max(s.deviceFree, passEnd)
		// The pass before a check of drafts may be the draft model's, and so part of this step.
		s.incomplete = followsPass && s.shape != nil && s.shape.verifies()
		followsPass = false
		sampling, rest := c.splitSampling(&s, work)
		c.measure(&s, work.in, sampling)
		kept = append(kept, s)
		leaveOut(rest)
	}
	return kept
}

func (c *capture) endOf(indexes []int32) (end int64) {
	for _, i := range indexes {
		end = max(end, c.work.at(int(i)).end)
	}
	return end
}

// countWhole returns how many steps are known to be whole. Device work comes last in the file,
// in about the order of its launch. So a step is whole once the one after it has begun to show.
func (c *capture) countWhole(steps []step) int {
	if c.whole {
		return len(steps)
	}
	last := len(steps) - 1
	for last > 0 && c.expectsDeviceWork() && !steps[last].device.hasKernel() {
		last--
	}
	return max(last, 0)
}

func (c *capture) expectsDeviceWork() bool {
	return c.hasDevice || c.bare || c.launches.length > 0 || c.work.length > 0
}

// frames returns one span for each step, all from the most telling kind of event.
func (c *capture) frames() []hostSpan {
	known := c.spans[vllmMarker]
	if c.isSGLang() && len(known) == 0 {
		return c.foldDrafts(c.spans[sglangMarker])
	}
	// An unknown name in or around a known marker is some other scope.
	unknown := slices.DeleteFunc(c.spans[unknownVLLMMarker], func(s hostSpan) bool { return meetsAny(known, s) })
	if len(known)+len(unknown) > 0 {
		return outermost(append(known, unknown...))
	}
	return c.unmarkedFrames()
}

func (c *capture) isSGLang() bool { return len(c.spans[sglangMarker]) > 0 }

// unmarkedFrames returns the runs of the model as Python frames or scopes show them.
func (c *capture) unmarkedFrames() []hostSpan {
	// Scopes come before Python frames in the file, so more of them survive a cut.
	if len(c.spans[runnerFrame]) > 0 && (c.whole || len(c.spans[runnerFrame]) >= len(c.spans[prepareScope])) {
		return c.spans[runnerFrame]
	}
	frames := c.spans[prepareScope]
	for _, r := range []role{forwardSign, finishScope, sampleCall, afterSampling} {
		for _, scope := range c.spans[r] {
			if i := lastBy(frames, scope.thread, scope.start); i >= 0 && (r != forwardSign || !c.passedForward(frames[i])) {
				frames[i].end = max(frames[i].end, scope.end)
			}
		}
	}
	return frames
}

// passedForward reports whether a step made of scopes already ends with a forward pass.
// A second one is a dummy batch.
func (c *capture) passedForward(frame hostSpan) bool {
	i := lastBy(c.spans[forwardSign], frame.thread, frame.end-1)
	return i >= 0 && c.spans[forwardSign][i].end == frame.end
}

func (c *capture) didWork(s *step) bool {
	if s.shape != nil && (s.shape.pass != unknownPass || c.isSGLang()) {
		return s.shape.pass != unknownPass && !s.shape.isDraft() && s.shape.requests > 0
	}
	kernels := s.device.kernels
	return meetsAny(c.spans[forwardSign], s.hostSpan) || kernels[kernel.Attention]+kernels[kernel.Matmul] > 0
}

// addContext finds the engine's own frames, which a trace holds if the engine runs the model itself.
func (c *capture) addContext(steps []step, i int) {
	s := &steps[i]
	if at := lastBy(c.spans[engineStep], s.thread, s.start); at >= 0 && c.spans[engineStep][at].holds(s.end) {
		s.engine = c.spans[engineStep][at].interval
	}
	if at := lastBy(c.spans[schedulePass], s.thread, s.start); at >= 0 {
		pass := c.spans[schedulePass][at]
		if pass.end <= s.start && (i == 0 || steps[i-1].thread != s.thread || steps[i-1].end <= pass.start) {
			s.schedule = pass.interval
		}
	}
}
