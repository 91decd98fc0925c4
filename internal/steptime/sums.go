package steptime

import (
	"cmp"
	"math"
	"slices"
)

// A row holds the sizes of the smooth terms, and then the time.
const (
	rowTime   = smoothTerms
	rowLength = smoothTerms + 1
)

// sums is all that a fit needs of the steps. It grows with the logarithm of the largest step.
type sums struct {
	// cells is in order of Key.
	cells []cell
	// scatter is the lower half of the weighted products of how each step differs from its cell's mean.
	scatter [rowLength][rowLength]float64
}

// cell holds the weighted means of the steps with about the same number of tokens.
type cell struct {
	Key    int32
	Weight float64
	Mean   [rowLength]float64
}

func (c *cell) tokens() int64 {
	return int64(math.Round(c.Mean[termDecodeTokens] + c.Mean[termPrefillTokens]))
}

// add takes in a step. Noise grows with a step's time, so a step counts for less the longer it usually takes.
func (s *sums) add(shape Shape, time, usual float64) {
	key := cellOf(shape.Tokens())
	at, found := slices.BinarySearchFunc(s.cells, key, func(c cell, key int32) int { return cmp.Compare(c.Key, key) })
	if !found {
		s.cells = slices.Insert(s.cells, at, cell{Key: key})
	}
	c := &s.cells[at]

	var apart vector
	apart.setSmooth(shape)
	apart[rowTime] = time
	addScaled(apart[:rowLength], -1, c.Mean[:])

	// This is Welford's update, which loses no digits to large means.
	weight := 1 / (usual * usual)
	share := weight / (c.Weight + weight)
	for i := range s.scatter {
		addScaled(s.scatter[i][:i+1], c.Weight*share*apart[i], apart[:])
	}
	addScaled(c.Mean[:], share, apart[:])
	c.Weight += weight
}

// fade halves the weight of all steps so far, and drops the cells that no longer count as a step's thousandth.
func (s *sums) fade() {
	for i := range s.scatter {
		for j := range s.scatter[i] {
			s.scatter[i][j] /= 2
		}
	}
	for i := range s.cells {
		s.cells[i].Weight /= 2
	}
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool { return c.Weight*c.Mean[rowTime]*c.Mean[rowTime] < 1e-3 })
}
