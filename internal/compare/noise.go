package compare

import (
	"math"

	"github.com/servingtrace/servingtrace/internal/records"
)

// Neighbouring requests and steps share their fate, so noise is estimated from
// a few stretches of each run, not from single samples.
const (
	leastStretches = 4
	mostStretches  = 10
	// leastNoise is a share of the baseline. One run cannot show how runs differ from each other.
	leastNoise = 0.02
)

// studentT holds the two-sided 99% points, by number of stretches.
var studentT = [mostStretches + 1]value{4: 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250}

// stretches cuts items into equal runs of at least each items, or returns nil if they are too few.
func stretches[S ~[]T, T any](items S, each int) (cut []S) {
	count := min(len(items)/each, mostStretches)
	if count < leastStretches {
		return nil
	}
	for i := range count {
		cut = append(cut, items[i*len(items)/count:(i+1)*len(items)/count])
	}
	return cut
}

// marginOf returns the half-width of a figure's confidence interval, from its values on the stretches.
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

// combined is the margin of the difference of two independent figures.
func combined(a, b value) value { return value(math.Hypot(float64(a), float64(b))) }
