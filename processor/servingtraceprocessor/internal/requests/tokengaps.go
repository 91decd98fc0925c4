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

func (g *TokenGaps) add(gap int64) {
	g.Longest = max(g.Longest, gap)
	bucket := uint64(math.Float32bits(float32(max(gap, 0)))>>gapShift) << 32
	at, _ := slices.BinarySearch(g.Buckets, bucket)
	if at == len(g.Buckets) || g.Buckets[at]>>32 != bucket>>32 {
		g.Buckets = slices.Insert(g.Buckets, at, bucket)
	}
	g.Buckets[at]++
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
