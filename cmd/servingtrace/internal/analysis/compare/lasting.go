package compare

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// A change that holds for only a part of the run makes the stretches differ, and would be
// taken for noise. So the run is also cut into sliceCount slices. A change that lasts for
// leastChangedSlices of them is left out of the noise estimate. A shorter one is a burst, and is noise.
const (
	sliceCount         = 20
	leastChangedSlices = 4
	// leastLastingGrowth keeps a quiet machine's slow drift from counting. It is a logarithm: about 28%.
	leastLastingGrowth = 0.25
)

// sliceRange includes from, and excludes to.
type sliceRange struct{ from, to int }

// findLastingChange returns the longest unbroken part of the run in which every slice has grown far
// beyond the scatter of the rest, in the direction of sign. The part includes a slice at each
// side, in which the change may have begun or ended.
func findLastingChange(growths records.Sample, sign value) (sliceRange, bool) {
	if len(growths) < sliceCount {
		return sliceRange{}, false
	}
	for length := sliceCount - leastStretches; length >= leastChangedSlices; length-- {
		for from := 0; from+length <= sliceCount; from++ {
			part := sliceRange{max(from-1, 0), min(from+length+1, sliceCount)}
			rest := outside(growths, part)
			usual := rest.Mean()
			bound := max(studentT[min(len(rest), mostStretches)]*deviation(rest, usual), leastLastingGrowth)
			near := func(g value) bool { return math.Copysign(1, float64(sign))*float64(g-usual) <= float64(bound) }
			if len(rest) >= leastStretches && !slices.ContainsFunc(growths[from:from+length], near) {
				return part, true
			}
		}
	}
	return sliceRange{}, false
}

// outside returns the items that are not in a part of the run.
func outside[S ~[]T, T any](items S, part sliceRange) S {
	return slices.Concat(items[:part.from*len(items)/sliceCount], items[part.to*len(items)/sliceCount:])
}
