package torch

import (
	"cmp"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/kernel"
)

// longestSamplingPause is how long host and device may both rest before a launch no longer counts as sampling.
const longestSamplingPause = int64(20 * time.Millisecond)

// addSampleCalls gives each step the sampling call that follows its marker, where frames or scopes show one.
func (c *capture) addSampleCalls(steps []step, t *timeline) {
	calls := c.spans[sampleCall]
	for _, call := range calls {
		i := lastBy(t.frames, call.thread, call.start)
		if i < 0 {
			continue
		}
		if s := &steps[i]; call.start >= s.end && s.sample == (interval{}) {
			s.sample = call.interval
		}
		steps[i].hasSampleCall = true
	}
	// Scopes show the call in pieces.
	for _, scope := range c.spans[afterSampling] {
		i, call := lastBy(t.frames, scope.thread, scope.start), lastBy(calls, scope.thread, scope.start)
		if i >= 0 && call >= 0 && steps[i].sample.start == calls[call].start {
			steps[i].sample.end = max(steps[i].sample.end, scope.end)
		}
	}
}

// splitSampling divides the work that was launched between a step's marker and the next.
func (c *capture) splitSampling(s *step, work launched) (sampling, rest []int32) {
	if s.hasSampleCall {
		for _, i := range work.after {
			if s.sample.holds(c.launchTime(i)) {
				sampling = append(sampling, i)
			} else {
				rest = append(rest, i)
			}
		}
		return sampling, rest
	}
	after := work.after
	slices.SortStableFunc(after, func(a, b int32) int { return cmp.Compare(c.launchTime(a), c.launchTime(b)) })
	length := c.beforePause(s, work)
	if c.isPass(c.censusOf(after[:length]), s.device.kernels) {
		// Another pass of the model follows. Only the fetching of the tokens shows where sampling ended.
		length = c.throughLastFetch(after[:c.beforeAttention(after[:length])])
		s.samplingUnclear = length == 0
	} else if fetched := c.throughLastFetch(after[:length]); fetched > 0 {
		// Generic kernels that follow the fetching of the tokens prepare the next batch.
		for length > fetched && c.kindOf(c.work.at(int(after[length-1]))) == kernel.Other {
			length--
		}
	}
	if c.censusOf(after[:length]) == (census{}) {
		return nil, after
	}
	s.sample = interval{c.launchTime(after[0]), c.launchTime(after[length-1])}
	return after[:length], after[length:]
}

// beforePause returns how much of the work after a step was launched before the engine came to rest.
func (c *capture) beforePause(s *step, work launched) int {
	busyUntil := s.end
	for _, i := range work.in {
		busyUntil = max(busyUntil, c.work.at(int(i)).end)
	}
	for n, i := range work.after {
		if c.launchTime(i)-busyUntil > longestSamplingPause {
			return n
		}
		busyUntil = max(busyUntil, c.work.at(int(i)).end)
	}
	return len(work.after)
}

func (c *capture) beforeAttention(indexes []int32) int {
	return max(slices.IndexFunc(indexes, func(i int32) bool { return c.kindOf(c.work.at(int(i))) == kernel.Attention }), 0)
}

func (c *capture) throughLastFetch(indexes []int32) int {
	for n, i := range slices.Backward(indexes) {
		if c.work.at(int(i)).class == fetching {
			return n + 1
		}
	}
	return 0
}

// isPass reports whether some kernels are a pass of a model, judged by the kernels of a step beside them.
// vLLM's sampling call may hold the output layer's product, and a draft model of a few layers.
func (c *capture) isPass(found, step census) bool {
	attention, products := found[kernel.Attention], found[kernel.Matmul]
	switch {
	case c.isSGLang() && attention > 0:
		return true
	case attention > 0 || step[kernel.Attention] > 0:
		return 2*attention > step[kernel.Attention]
	case products == 1 && found[kernel.Sampling] > 0:
		return false
	}
	return 2*products > step[kernel.Matmul]
}
