package torch

import (
	"cmp"
	"sort"
)

// link puts device work in order of its start, and finds the call that launched each piece.
func (c *capture) link() {
	c.launches.sort(func(a, b *launch) bool { return a.correlation < b.correlation })
	last := none
	for _, w := range c.work.all {
		w.launch = c.findLaunch(cmp.Or(c.flows[w.correlation], w.correlation), last)
		if w.launch != none {
			last = w.launch
			c.launches.at(int(last)).answered = true
		}
	}
	c.work.sort(func(a, b *work) bool { return a.start < b.start })
}

// findLaunch returns the index of a launch, or none. Most work is of the same launch as the last, or of the next.
func (c *capture) findLaunch(correlation uint64, last int32) int32 {
	has := func(i int) bool {
		return i >= 0 && i < c.launches.length && c.launches.at(i).correlation == correlation
	}
	if has(int(last)) {
		return last
	}
	if has(int(last) + 1) {
		return last + 1
	}
	i := sort.Search(c.launches.length, func(i int) bool { return c.launches.at(i).correlation >= correlation })
	if has(i) {
		return int32(i)
	}
	return none
}

// launched is the indexes of the work that was launched before, in and after one step, in order of its start.
type launched struct{ before, in, after []int32 }

// distribute gives device work to the step that launched it, whenever it ran.
func (c *capture) distribute(steps []step, t *timeline) []launched {
	byStep := make([]launched, len(steps))
	// unlinked is the work since previous that has no launch.
	var unlinked []int32
	previous := nowhere
	previousLaunch := none
	for i, w := range c.work.all {
		if w.class == idle {
			continue
		}
		if w.launch == none {
			unlinked = append(unlinked, int32(i))
			continue
		}
		at := previous
		if w.launch != previousLaunch {
			at = t.slotOf(c.launches.at(int(w.launch)))
		}
		if at.where == onOtherThread || w.class == unknownWork {
			c.addStray(steps, w, at)
			continue
		}
		for _, j := range unlinked {
			if u := c.work.at(int(j)); at == previous && u.class != unknownWork {
				// The device takes its work in order, so what ran amid a step's work is that step's.
				u.launch = previousLaunch
				byStep[at.step].add(at.where, j)
			}
		}
		c.addUnlinked(steps, unlinked, previous, at)
		byStep[at.step].add(at.where, int32(i))
		unlinked, previous, previousLaunch = unlinked[:0], at, w.launch
	}
	c.addUnlinked(steps, unlinked, previous, nowhere)
	return byStep
}

func (l *launched) add(at where, index int32) {
	switch at {
	case beforeStep:
		l.before = append(l.before, index)
	case inStep:
		l.in = append(l.in, index)
	default:
		l.after = append(l.after, index)
	}
}

// addStray takes work whose launch is known, and which still cannot be counted.
func (c *capture) addStray(steps []step, w *work, at slot) {
	switch {
	case w.class == copying || w.class == fetching:
		c.tally.ignored += w.length() // Other threads move the KV cache and fetch results.
	case at.step < 0:
		c.tally.addWork(outsideSteps, c.nameOf(w), w.length())
	case w.class == unknownWork:
		steps[at.step].addStray(w, at.where)
		c.tally.addWork(unknownCategory, c.nameOf(w), w.length())
	default:
		steps[at.step].addStray(w, at.where)
		c.tally.addWork(otherThread, c.nameOf(w), w.length())
	}
}

// addUnlinked takes work without a launch that ran between the work of two steps. Either may be nowhere.
func (c *capture) addUnlinked(steps []step, indexes []int32, earlier, later slot) {
	if len(indexes) == 0 {
		return
	}
	// The device may still be on work that was launched before the trace began.
	predates := earlier == nowhere && later != nowhere && c.work.at(int(indexes[0])).start < c.firstStart
	for _, i := range indexes {
		w := c.work.at(int(i))
		switch {
		case w.launch != none:
		case predates:
			c.tally.ignored += w.length()
			steps[later.step].deviceFree = max(steps[later.step].deviceFree, w.end)
		default:
			c.tally.addWork(noLaunch, c.nameOf(w), w.length())
			for _, neighbour := range [...]slot{earlier, later} {
				if neighbour != nowhere {
					steps[neighbour.step].addStray(w, neighbour.where)
				}
			}
		}
	}
}

// findMissingWork marks the steps with a launch whose work the trace lacks.
func (c *capture) findMissingWork(steps []step, t *timeline) {
	// A copy of no bytes leaves no work, so copies are missed only if all are.
	hasCopies := false
	for _, l := range c.launches.all {
		hasCopies = hasCopies || (l.expects == expectsCopy && l.answered)
	}
	for i := 0; i < c.launches.length; {
		// A runtime's call and the driver's call inside it share a number.
		first, answered := c.launches.at(i), false
		for ; i < c.launches.length && c.launches.at(i).correlation == first.correlation; i++ {
			answered = answered || c.launches.at(i).answered
		}
		if answered || first.expects == expectsNothing || (first.expects == expectsCopy && hasCopies) {
			continue
		}
		switch at := t.slotOf(first); at.where {
		case inStep:
			steps[at.step].lacksWork = true
		case afterStep:
			if s := &steps[at.step]; !s.hasSampleCall || s.sample.holds(first.at) {
				s.lacksSampling = true
			}
		}
	}
}
