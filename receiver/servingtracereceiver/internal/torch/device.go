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
	// span and busy are of the work that the marker launched.
	span      interval
	busy      int64
	hasKernel bool
	// byKind and top also hold the work of a sampling call that follows it.
	byKind [kernel.Kinds]int64
	top    []kernelTime
}

type kernelTime struct {
	name string
	time int64
}

// An owner is a step's index times origins, plus where in the step the launch lies.
const (
	inModel = iota
	inSampling
	inLaterSampling
	origins

	nobody = -1
)

// link gives device work to the step that launched it, whenever it ran.
func (c *capture) link(steps []step) {
	owners := c.owners(steps)
	byStep, at := make([][]int32, len(steps)), 0
	for i := range c.work.length {
		w := c.work.at(i)
		correlation := cmp.Or(c.flows[w.correlation], w.correlation)
		// Most work is of the same launch as the one before it, or of the next.
		if at+1 < len(owners) && owners[at+1].correlation == correlation {
			at++
		} else if at == len(owners) || owners[at].correlation != correlation {
			at, _ = slices.BinarySearchFunc(owners, correlation, func(o owned, id uint64) int {
				return cmp.Compare(o.correlation, id)
			})
		}
		if at < len(owners) && owners[at].correlation == correlation {
			w.owner = owners[at].owner
			byStep[w.owner/origins] = append(byStep[w.owner/origins], int32(i))
		}
	}
	var launched []work
	for index, indices := range byStep {
		launched = launched[:0]
		for _, i := range indices {
			launched = append(launched, *c.work.at(int(i)))
		}
		slices.SortFunc(launched, func(a, b work) int { return cmp.Compare(a.start, b.start) })
		c.sum(&steps[index], launched)
	}
}

type owned struct {
	correlation uint64
	owner       int32
}

// owners returns the launches that lie in a step, in order of their correlation.
func (c *capture) owners(steps []step) []owned {
	frames, owners := framesOf(steps), make([]owned, 0, c.launches.length)
	for i := range c.launches.length {
		l := c.launches.at(i)
		if owner := c.ownerOf(*l, steps, frames); owner != nobody {
			owners = append(owners, owned{l.correlation, owner})
		}
	}
	slices.SortFunc(owners, func(a, b owned) int { return cmp.Compare(a.correlation, b.correlation) })
	return owners
}

func (c *capture) ownerOf(l launch, steps []step, frames []hostSpan) int32 {
	i := lastBy(frames, l.thread, l.at)
	if i < 0 {
		return nobody
	}
	owner, call := int32(i*origins), lastBy(c.spans[sampleCall], l.thread, l.at)
	switch {
	case steps[i].holds(l.at) && call >= 0 && c.spans[sampleCall][call].holds(l.at):
		return owner + inSampling
	case steps[i].holds(l.at):
		return owner + inModel
	case steps[i].sample.holds(l.at):
		return owner + inLaterSampling
	}
	return nobody
}

// sum takes a step's work in order of its start.
func (c *capture) sum(s *step, launched []work) {
	d := &s.device
	byOperator := map[int32]int64{}
	for _, w := range launched {
		kind, origin := c.operators[w.operator].Kind, w.owner%origins
		// The sampler mostly runs generic kernels, and a draft model may run in the same call.
		if origin != inModel && kind == kernel.Other {
			kind = kernel.Sampling
		}
		d.byKind[kind] += w.length()
		byOperator[w.operator] += w.length()
		if origin == inLaterSampling {
			s.sample.end = max(s.sample.end, w.end)
			continue
		}
		if d.span == (interval{}) {
			d.span = interval{w.start, w.start}
		}
		d.busy += max(w.end-max(w.start, d.span.end), 0)
		d.span.end, d.hasKernel = max(d.span.end, w.end), d.hasKernel || w.operator != 0
	}
	byName := map[string]int64{}
	for index, time := range byOperator {
		if name := c.operators[index].Name; name != "" {
			byName[name] += time
		}
	}
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(cmp.Compare(byName[b], byName[a]), cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), topKernels)] {
		d.top = append(d.top, kernelTime{name, byName[name]})
	}
}
