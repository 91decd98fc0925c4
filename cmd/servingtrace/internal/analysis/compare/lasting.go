package compare

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// A change that holds for only a part of the run makes the stretches differ, and
// would pass for noise. Its length tells it from a burst: it lasts leastShifted of sliceCount slices.
const (
	sliceCount   = 20
	leastShifted = 4
	// leastShift keeps a quiet machine's slow drift from counting. It is a growth.
	leastShift = 0.25
)

// shift is a range of slices.
type shift struct{ from, to int }

// findShift returns the longest unbroken part of the run in which every slice has grown far
// beyond the scatter of the rest, in the direction of sign. The part includes a slice at each
// side, in which the change may have begun or ended.
func findShift(growths records.Sample, sign value) (shift, bool) {
	if len(growths) < sliceCount {
		return shift{}, false
	}
	for length := sliceCount - leastStretches; length >= leastShifted; length-- {
		for from := 0; from+length <= sliceCount; from++ {
			part := shift{max(from-1, 0), min(from+length+1, sliceCount)}
			rest := outside(growths, part)
			usual := rest.Mean()
			bound := max(studentT[min(len(rest), mostStretches)]*deviation(rest, usual), leastShift)
			near := func(g value) bool { return math.Copysign(1, float64(sign))*float64(g-usual) <= float64(bound) }
			if len(rest) >= leastStretches && !slices.ContainsFunc(growths[from:from+length], near) {
				return part, true
			}
		}
	}
	return shift{}, false
}

// outside returns the items that are not in a part of the run.
func outside[S ~[]T, T any](items S, part shift) S {
	return slices.Concat(items[:part.from*len(items)/sliceCount], items[part.to*len(items)/sliceCount:])
}
