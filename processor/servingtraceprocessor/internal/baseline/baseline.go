// Package baseline learns how long one scheduler's steps of each shape take.
//
// A step's time is taken to be a fixed cost plus costs that grow no faster than
// its sizes. So a shape that is at most k times a known one in every size takes
// at most k times as long, which gives a bound for shapes never seen.
package baseline

import (
	"math"
	"slices"
)

const (
	// A step is slow beyond slowFactor times the usual time, and boundFactor times the bound.
	slowFactor  = 2
	boundFactor = 1.5
	// On an engine that is unsteady anyway, it must also lie this many quartile spreads above the median.
	spreadFactor = 8
	// leastExcess is one millisecond.
	leastExcess = 1e6

	// window is how many steps a cell remembers.
	window = 32
	// Nothing is claimed until a cell has seen warmCell steps, and the baseline warmEngine.
	warmCell   = 8
	warmEngine = 16
	maxCells   = 64
	// maxAge is how many steps a cell speaks for other shapes after its last sample.
	maxAge = 4096
	// lastingChange is how many more slow steps than normal ones make slow the new normal.
	lastingChange = 64

	// smallContext is added to the sizes of context, since a few hundred tokens cost nothing measurable.
	smallContext = 256
)

// Sizes is the shape of a step: its requests, its tokens, the sum of its requests'
// contexts, and the pairs of tokens that attention covers.
type Sizes [4]float64

// The indices of Sizes.
const (
	sizeRequests = iota
	sizeTokens
	sizeContext
)

// NewSizes returns the shape of a step with at least one request.
func NewSizes(requests, tokens, context, attention int64) Sizes {
	return Sizes{
		float64(requests),
		float64(max(tokens, 1)),
		float64(max(context, 0) + smallContext),
		float64(max(attention, 0) + smallContext),
	}
}

// key groups shapes that differ by less than about 1.4 in every size.
func (s Sizes) key() (key [4]int16) {
	for i, size := range s {
		fraction, exponent := math.Frexp(size)
		key[i] = int16(2 * exponent)
		if fraction >= math.Sqrt2/2 {
			key[i]++
		}
	}
	return key
}

// Stages holds the nanoseconds of a step's stages, in an order that the caller fixes.
type Stages [5]float64

// Expectation is what a step of some shape should take, in nanoseconds.
type Expectation struct {
	// Duration is the median of like steps if Close, and otherwise an upper bound.
	Duration float64
	Close    bool
	// SlowAbove is the duration beyond which the step is slow.
	SlowAbove float64
	Stages    Stages
}

// Baseline is ready for use as its zero value.
type Baseline struct {
	cells []*cell
	// steps counts what it has learned from.
	steps int64
	// slowStreak counts the recent slow steps, less the normal ones.
	slowStreak int
}

// cell holds what is known of the shapes that share a key.
type cell struct {
	Key [4]int16
	// Durations holds the latest normal ones, oldest first.
	Durations      []float32
	Median, Spread float64
	// Sizes and Stages are running means.
	Sizes  [4]float64
	Stages [5]float64
	// Updated is the baseline's count of steps when it last learned.
	Updated    int64
	SlowStreak int
	// Decodes is whether its latest step had no prefill.
	Decodes bool
	// Relearning cells take every step as normal until they are warm.
	Relearning bool
}

// Expect returns what a shape should take. It claims nothing until it has seen enough.
func (b *Baseline) Expect(sizes Sizes) (best Expectation, ok bool) {
	if b.steps < warmEngine {
		return best, false
	}
	own := b.find(sizes.key())
	switch {
	case own != nil && len(own.Durations) >= warmCell && b.steps-own.Updated <= maxAge:
		best = own.expect(sizes)
		best.Duration, best.Close = own.Median, true
		return best, true
	case own != nil && own.Relearning:
		return best, false
	}
	for _, c := range b.cells {
		if len(c.Durations) < warmCell || b.steps-c.Updated > maxAge {
			continue
		}
		if e := c.expect(sizes); !ok || e.Duration < best.Duration {
			best, ok = e, true
		}
	}
	return best, ok
}

func (c *cell) expect(sizes Sizes) Expectation {
	growth := 1.0
	for i, size := range sizes {
		growth = max(growth, size/c.Sizes[i])
	}
	e := Expectation{Duration: c.Median * growth}
	e.SlowAbove = max(slowFactor*c.Median, boundFactor*e.Duration, e.Duration+spreadFactor*c.Spread, e.Duration+leastExcess)
	for i, stage := range c.Stages {
		e.Stages[i] = stage * growth
	}
	return e
}

// Learn takes in a step that was not slow.
func (b *Baseline) Learn(sizes Sizes, decodes bool, duration float64, stages Stages) {
	b.steps++
	b.slowStreak = max(b.slowStreak-1, 0)
	c := b.cellFor(sizes)
	if b.steps-c.Updated > maxAge {
		c.Durations = nil
	}
	if len(c.Durations) == window {
		c.Durations = slices.Delete(c.Durations, 0, 1)
	}
	c.Durations = append(c.Durations, float32(duration))
	c.Updated, c.Decodes = b.steps, decodes
	c.SlowStreak = max(c.SlowStreak-1, 0)
	c.Relearning = c.Relearning && len(c.Durations) < warmCell

	var scratch [window]float32
	sorted := append(scratch[:0], c.Durations...)
	slices.Sort(sorted)
	// The spread is taken below the median, where no slow step can reach it.
	c.Median = float64(sorted[len(sorted)/2])
	c.Spread = c.Median - float64(sorted[len(sorted)/4])
	weight := 1 / float64(min(len(sorted), window/2))
	blend(c.Sizes[:], sizes[:], weight)
	blend(c.Stages[:], stages[:], weight)
}

func blend(mean, sample []float64, weight float64) {
	for i := range mean {
		// The conversion keeps the compiler from fusing the operations, which would differ between processors.
		mean[i] += float64(weight * (sample[i] - mean[i]))
	}
}

// RecordSlow takes in a slow step that nothing explains. It does not move the
// baseline, until so many come that the engine, or this shape, has changed.
func (b *Baseline) RecordSlow(sizes Sizes) {
	c := b.cellFor(sizes)
	b.slowStreak++
	c.SlowStreak++
	switch {
	case b.slowStreak >= lastingChange:
		*b = Baseline{}
	case c.SlowStreak >= lastingChange:
		*c = cell{Key: c.Key, Updated: b.steps, Relearning: true}
	}
}

func (b *Baseline) find(key [4]int16) *cell {
	for _, c := range b.cells {
		if c.Key == key {
			return c
		}
	}
	return nil
}

// cellFor makes room by forgetting the cell that is least warm, and then least recent.
func (b *Baseline) cellFor(sizes Sizes) *cell {
	key := sizes.key()
	if c := b.find(key); c != nil {
		return c
	}
	if len(b.cells) < maxCells {
		b.cells = append(b.cells, &cell{Key: key, Updated: b.steps})
		return b.cells[len(b.cells)-1]
	}
	// Each sample buys a cell time, so that a stream of one-off prefill shapes does not flush the rest.
	worth := func(c *cell) int64 { return c.Updated + int64(min(len(c.Durations), warmCell))*maxAge/(2*warmCell) }
	c := slices.MinFunc(b.cells, func(x, y *cell) int { return int(worth(x) - worth(y)) })
	*c = cell{Key: key, Updated: b.steps}
	return c
}
