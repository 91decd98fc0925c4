package torch

import (
	"cmp"
	"slices"
	"sort"
)

// step is one pass of the model. Intervals that the trace does not show are zero.
type step struct {
	// hostSpan is the marker, or what stands in for it.
	hostSpan
	schedule, engine interval
	// sample is a call of its own that follows the marker, until host and device are done with it.
	sample interval
	device deviceTimes
}

func (s *step) done() int64 { return max(s.end, s.device.span.end) }

// steps returns the whole steps that did some work, in order. It uses up the capture.
func (c *capture) steps() []step {
	for r := range c.spans {
		c.spans[r] = outermost(c.spans[r])
	}
	frames := c.frames()
	steps := make([]step, len(frames))
	for i, frame := range frames {
		steps[i].hostSpan = frame
		c.addContext(steps, i)
	}
	c.addSampling(steps)
	c.link(steps)
	steps = slices.DeleteFunc(steps, func(s step) bool { return !c.didWork(&s) })
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.start, b.start) })
	if c.whole {
		return steps
	}
	// Device work comes last in the file, in about the order of its launch. So a
	// step is known to be whole once the one after it has begun to show.
	last := len(steps) - 1
	for last > 0 && (c.hasDevice || c.bare || c.launches.length > 0) && !steps[last].device.hasKernel {
		last--
	}
	return steps[:max(last, 0)]
}

// outermost sorts spans, and drops those that begin inside another on their thread.
func outermost(spans []hostSpan) []hostSpan {
	slices.SortFunc(spans, byThreadAndStart)
	kept := spans[:0]
	for _, span := range spans {
		if n := len(kept); n == 0 || kept[n-1].thread != span.thread || kept[n-1].end <= span.start {
			kept = append(kept, span)
		}
	}
	return kept
}

// lastBy returns the index of the last span on a thread that starts by a time, or -1.
func lastBy(spans []hostSpan, thread uint64, at int64) int {
	i := sort.Search(len(spans), func(i int) bool {
		return spans[i].thread > thread || (spans[i].thread == thread && spans[i].start > at)
	}) - 1
	if i < 0 || spans[i].thread != thread {
		return -1
	}
	return i
}

// frames returns one span for each step, all from the most telling kind of event.
func (c *capture) frames() []hostSpan {
	for _, r := range []role{vllmMarker, sglangMarker} {
		if len(c.spans[r]) > 0 {
			return c.spans[r]
		}
	}
	// Scopes come before Python frames in the file, so more of them survive a cut.
	if len(c.spans[runnerFrame]) > 0 && (c.whole || len(c.spans[runnerFrame]) >= len(c.spans[prepareScope])) {
		return c.spans[runnerFrame]
	}
	frames := c.spans[prepareScope]
	for _, r := range []role{forwardSign, finishScope, sampleCall} {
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
	if s.shape != nil {
		return s.shape.requests > 0
	}
	i := lastBy(c.spans[forwardSign], s.thread, s.end)
	return i >= 0 && c.spans[forwardSign][i].start >= s.start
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

func (c *capture) addSampling(steps []step) {
	frames := framesOf(steps)
	for _, call := range c.spans[sampleCall] {
		if i := lastBy(frames, call.thread, call.start); i >= 0 && call.start >= steps[i].end && steps[i].sample == (interval{}) {
			steps[i].sample = call.interval
		}
	}
}

func framesOf(steps []step) []hostSpan {
	frames := make([]hostSpan, len(steps))
	for i := range steps {
		frames[i] = steps[i].hostSpan
	}
	return frames
}
