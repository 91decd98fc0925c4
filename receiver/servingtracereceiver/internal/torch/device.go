package torch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/internal/kernel"
)

const topKernels = 5

// deviceTimes sums up a step's device work, in nanoseconds.
type deviceTimes struct {
	// span, busy and kernels are of the work that the marker launched.
	span    interval
	busy    int64
	kernels census
	// byKind and top also hold the work of the sampling that follows it.
	byKind [kernel.Kinds]int64
	top    []kernelTime
}

type kernelTime struct {
	name string
	time int64
}

// census counts kernels by kind.
type census [kernel.Kinds]int32

func (c *capture) censusOf(indexes []int32) (n census) {
	for _, i := range indexes {
		if w := c.work.at(int(i)); w.isKernel() {
			n[c.kindOf(w)]++
		}
	}
	return n
}

func (n census) sum() (sum int32) {
	for _, count := range n {
		sum += count
	}
	return sum
}

func (d *deviceTimes) hasKernel() bool { return d.kernels != census{} }

func (d *deviceTimes) total() (total int64) {
	for _, time := range d.byKind {
		total += time
	}
	return total
}

func (c *capture) kindOf(w *work) kernel.Kind {
	if w.class == collective {
		return kernel.Communication
	}
	return c.operators[w.operator].Kind
}

func (c *capture) nameOf(w *work) string { return c.operators[w.operator].Name }

// measure sums the work that a step's marker launched, and that of the sampling after it.
func (c *capture) measure(s *step, own, sampling []int32) {
	d := &s.device
	byOperator := map[uint16]int64{}
	count := func(w *work, samples bool) {
		kind := c.kindOf(w)
		switch {
		case kind == kernel.Other && samples:
			// The sampler mostly runs generic kernels, and a draft model may run in the same call.
			kind = kernel.Sampling
		case kind == kernel.Other && c.operators[w.operator].Unknown:
			c.tally.unknownKinds[w.operator] += w.length()
		}
		d.byKind[kind] += w.length()
		byOperator[w.operator] += w.length()
	}
	calls := c.spans[sampleCall]
	samplesInside := meetsAny(calls, s.hostSpan)
	for n, i := range own {
		w := c.work.at(int(i))
		samples := false
		if samplesInside {
			at := c.launchTime(i)
			call := lastBy(calls, s.thread, at)
			samples = call >= 0 && calls[call].holds(at)
		}
		count(w, samples)
		if n == 0 {
			d.span = interval{w.start, w.start}
		}
		d.busy += max(w.end-max(w.start, d.span.end), 0)
		d.span.end = max(d.span.end, w.end)
	}
	for _, i := range sampling {
		w := c.work.at(int(i))
		count(w, true)
		s.sample.end = max(s.sample.end, w.end)
	}
	d.top = c.topOf(byOperator)
}

func (c *capture) launchTime(work int32) int64 {
	return c.launches.at(int(c.work.at(int(work)).launch)).at
}

func (c *capture) topOf(byOperator map[uint16]int64) []kernelTime {
	byName := map[string]int64{}
	for index, time := range byOperator {
		if name := c.operators[index].Name; name != "" {
			byName[name] += time
		}
	}
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(cmp.Compare(byName[b], byName[a]), cmp.Compare(a, b))
	})
	top := make([]kernelTime, min(len(names), topKernels))
	for i := range top {
		top[i] = kernelTime{names[i], byName[names[i]]}
	}
	return top
}
