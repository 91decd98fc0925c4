package records

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Sample is a list of known values.
type Sample []Value

// Gather returns the known values of a function, in the order of items.
func Gather[T any](items []T, of func(T) Value) (s Sample) {
	for i, item := range items {
		if v := of(item); v.Known() {
			if s == nil {
				s = make(Sample, 0, len(items)-i)
			}
			s = append(s, v)
		}
	}
	return s
}

// Sum returns the total of a function's known values, which is 0 for none.
func Sum[T any](items []T, of func(T) Value) (sum Value) {
	for _, item := range items {
		sum += of(item).Or(0)
	}
	return sum
}

// Add appends v if it is known.
func (s *Sample) Add(v Value) {
	if v.Known() {
		*s = append(*s, v)
	}
}

// Sum returns the total, which is 0 for no values.
func (s Sample) Sum() (sum Value) {
	for _, v := range s {
		sum += v
	}
	return sum
}

// Mean is unknown for no values.
func (s Sample) Mean() Value { return s.Sum() / Value(len(s)) }

// Max is unknown for no values.
func (s Sample) Max() Value {
	if len(s) == 0 {
		return Unknown
	}
	return slices.Max(s)
}

// Percentile is unknown for no values. It leaves their order alone.
func (s Sample) Percentile(percent float64) Value {
	if len(s) == 0 {
		return Unknown
	}
	return selectPercentile(slices.Clone(s), percent)
}

// Median is the 50th percentile: one of the values, never the mean of two.
func (s Sample) Median() Value { return s.Percentile(50) }

// placeOf returns the index of a percentile, from 0 to 100, among sorted values: by nearest rank, so always one that was measured.
func placeOf(percent float64, count int) int {
	return max(int(math.Ceil(percent*float64(count)/100)), 1) - 1
}

// selectPercentile returns a percentile of values in any order, which it changes.
// It is Hoare's selection, and takes a tenth of the time of sorting.
func selectPercentile[T Value | float32](values []T, percent float64) T {
	place := placeOf(percent, len(values))
	for low, high := 0, len(values)-1; low < high; {
		pivot := values[low+rand.IntN(high-low+1)]
		left, right := low, high
		for left <= right {
			for values[left] < pivot {
				left++
			}
			for values[right] > pivot {
				right--
			}
			if left <= right {
				values[left], values[right] = values[right], values[left]
				left, right = left+1, right-1
			}
		}
		// Whatever lies between right and left equals the pivot.
		if right < place {
			low = left
		}
		if place < left {
			high = right
		}
	}
	return values[place]
}

// Statistics describes a Sample.
type Statistics struct {
	Count int   `json:"count"`
	Mean  Value `json:"mean"`
	Min   Value `json:"min"`
	P50   Value `json:"p50"`
	P90   Value `json:"p90"`
	P99   Value `json:"p99"`
	Max   Value `json:"max"`
}

// Statistics has unknown fields for no values.
func (s Sample) Statistics() Statistics {
	values := slices.Clone(s)
	if len(s) == 0 {
		values = Sample{Unknown}
	}
	at := func(percent float64) Value { return selectPercentile(values, percent) }
	return Statistics{
		Count: len(s), Mean: s.Mean(), Min: slices.Min(values), P50: at(50), P90: at(90), P99: at(99), Max: s.Max(),
	}
}
