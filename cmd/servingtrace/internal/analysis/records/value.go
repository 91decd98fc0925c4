package records

import (
	"math"
	"slices"
	"strconv"
)

// Value is a number that the spans may not give. Arithmetic on an unknown
// Value is unknown, and every comparison with one is false, except !=.
type Value float64

// Unknown is the Value of an absent attribute.
var Unknown = Value(math.NaN())

// Known reports whether v is a number.
func (v Value) Known() bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }

// Or returns v, or other if v is unknown.
func (v Value) Or(other Value) Value {
	if v.Known() {
		return v
	}
	return other
}

// addKnown adds those of two values that are known. With neither, the sum is unknown.
func addKnown(a, b Value) Value { return (a + b).Or(a).Or(b) }

// String returns v to six decimals at most, or "" if it is unknown.
func (v Value) String() string {
	if !v.Known() {
		return ""
	}
	if whole := int64(v); Value(whole) == v {
		return strconv.FormatInt(whole, 10) // Most cells of a table, and much quicker.
	}
	return strconv.FormatFloat(math.Round(float64(v)*1e6)/1e6, 'f', -1, 64)
}

// MarshalJSON writes an unknown Value as null.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Known() {
		return []byte("null"), nil
	}
	return []byte(v.String()), nil
}

// Milliseconds converts nanoseconds. Every duration in this package is in milliseconds.
func Milliseconds(nanoseconds int64) Value { return Value(nanoseconds) / 1e6 }

// Sample is a list of known values.
type Sample []Value

// Gather returns the known values of a function, in the order of items.
func Gather[T any](items []T, of func(T) Value) (s Sample) {
	for _, item := range items {
		s.Add(of(item))
	}
	return s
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
	return NearestRank(s.sorted(), percent)
}

// NearestRank returns a percentile, from 0 to 100, of sorted values: always one that was measured.
func NearestRank[T any](sorted []T, percent float64) T {
	rank := int(math.Ceil(percent * float64(len(sorted)) / 100))
	return sorted[max(rank, 1)-1]
}

func (s Sample) sorted() Sample {
	sorted := slices.Clone(s)
	slices.Sort(sorted)
	return sorted
}

// Median is the 50th percentile: one of the values, never the mean of two.
func (s Sample) Median() Value { return s.Percentile(50) }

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
	sorted := s.sorted()
	if len(s) == 0 {
		sorted = []Value{Unknown}
	}
	at := func(percent float64) Value { return NearestRank(sorted, percent) }
	return Statistics{Count: len(s), Mean: s.Mean(), Min: at(0), P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
}
