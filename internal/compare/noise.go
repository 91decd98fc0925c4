package compare

import (
	"math"

	"github.com/servingtrace/servingtrace/internal/records"
)

// Neighbouring requests and steps share their fate, so noise is estimated from
// a few long stretches of each run, not from single samples.
const (
	leastStretches = 4
	mostStretches  = 8
	// leastNoise is a share of the baseline. One run cannot show how runs differ from each other.
	leastNoise = 0.02
)

// studentT holds the two-sided 99% points, by number of stretches.
var studentT = [mostStretches + 1]value{4: 5.841, 4.604, 4.032, 3.707, 3.499}

// stretchCount returns how many stretches of at least each items there can be, or 0 if too few.
func stretchCount(items, each int) int {
	if items/each < leastStretches {
		return 0
	}
	return min(items/each, mostStretches)
}

// cut returns count runs of about equal length.
func cut[S ~[]T, T any](items S, count int) (stretches []S) {
	for i := range count {
		stretches = append(stretches, items[i*len(items)/count:(i+1)*len(items)/count])
	}
	return stretches
}

// growth is on a logarithmic scale, where halving and doubling are equally far from no change.
func growth(before, after value) value { return value(math.Log(float64(after / before))) }

// marginOf returns the half-width of a growth's confidence interval, from its values on the stretches.
func marginOf(whole value, parts records.Sample) value {
	if len(parts) < leastStretches {
		return records.Unknown
	}
	var squares value
	for _, part := range parts {
		squares += (part - whole) * (part - whole)
	}
	return studentT[len(parts)] * value(math.Sqrt(float64(squares)/float64(len(parts)*(len(parts)-1))))
}

// pairedMargin sets each stretch against the same one of the other run, so that
// a course that both share, such as a queue that builds up, is not taken for noise.
func pairedMargin(row Row, before, after records.Sample) value {
	var growths records.Sample
	for i := range min(len(before), len(after)) {
		growths.Add(growth(before[i], after[i]))
	}
	return marginOf(growth(row.Baseline, row.Candidate), growths)
}
