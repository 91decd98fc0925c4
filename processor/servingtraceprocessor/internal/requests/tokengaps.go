package requests

import (
	"math"
	"slices"
)

// gapShift keeps the exponent and five bits of a float32, so a bucket is at most 3% wide.
const gapShift = 18

// TokenGaps summarizes the times between a request's outputs, in bounded memory.
type TokenGaps struct {
	Longest int64
	// Buckets holds a bucket in each value's upper half and its count in the lower, in order.
	Buckets []uint64
}

func bucketOf(gap int64) uint32 { return math.Float32bits(float32(max(gap, 0))) >> gapShift }

func (g *TokenGaps) add(gap int64) {
	g.Longest = max(g.Longest, gap)
	g.count(bucketOf(gap), 1)
}

// addAll is add for each, with one search for each bucket.
func (g *TokenGaps) addAll(gaps []int64) {
	if len(gaps) == 0 {
		return
	}
	longest := slices.Max(gaps)
	g.Longest = max(g.Longest, longest)
	// Gaps seldom spread over more buckets than these, which span a factor of 256.
	var counts [256]uint32
	top := bucketOf(longest)
	for _, gap := range gaps {
		if below := top - bucketOf(gap); below < uint32(len(counts)) {
			counts[below]++
		} else {
			g.add(gap)
		}
	}
	filled := 0
	for _, count := range &counts {
		filled += int(min(count, 1))
	}
	g.Buckets = slices.Grow(g.Buckets, max(filled+1-len(g.Buckets), 0))
	// In rising order, most of them go at the end.
	for below, count := range slices.Backward(counts[:]) {
		if count > 0 {
			g.count(top-uint32(below), count)
		}
	}
}

func (g *TokenGaps) count(bucket, gaps uint32) {
	empty := uint64(bucket) << 32
	at, _ := slices.BinarySearch(g.Buckets, empty)
	if at == len(g.Buckets) || g.Buckets[at]>>32 != uint64(bucket) {
		g.Buckets = slices.Insert(g.Buckets, at, empty)
	}
	g.Buckets[at] += uint64(gaps)
}

// Median returns the median gap to within 2%, or zero if there is none.
func (g *TokenGaps) Median() int64 {
	total := 0
	for _, bucket := range g.Buckets {
		total += int(uint32(bucket))
	}
	seen := 0
	for _, bucket := range g.Buckets {
		seen += int(uint32(bucket))
		if 2*seen >= total {
			middle := math.Float32frombits(uint32(bucket>>32)<<gapShift | 1<<(gapShift-1))
			return min(int64(middle), g.Longest)
		}
	}
	return 0
}
