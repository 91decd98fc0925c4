package compare

import (
	"math"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// Consecutive requests and steps are correlated, so noise is estimated from
// a few long stretches of each run, not from single samples.
const (
	leastStretches = 4
	mostStretches  = 8
	// leastNoise is a share of the baseline. One run cannot show how runs differ from each other.
	leastNoise = 0.02
)

// normalZ is the two-sided 99% point of the normal distribution.
const normalZ = 2.576

// studentT holds the two-sided 99% points, by number of stretches.
var studentT = [mostStretches + 1]value{4: 5.841, 4.604, 4.032, 3.707, 3.499}

// stretchCount returns how many stretches of at least each items there can be, or 0 if too few.
func stretchCount(items, each int) int {
	if items/each < leastStretches {
		return 0
	}
	return min(items/each, mostStretches)
}

// split returns count pieces of about equal length.
func split[S ~[]T, T any](items S, count int) (stretches []S) {
	for i := range count {
		stretches = append(stretches, items[i*len(items)/count:(i+1)*len(items)/count])
	}
	return stretches
}

// growth is the logarithm of the ratio, so that halving and doubling are equally far from no change.
func growth(before, after value) value { return value(math.Log(float64(after / before))) }

// marginOf returns the half-width of a growth's confidence interval, from its values on the stretches.
func marginOf(whole value, parts records.Sample) value {
	if len(parts) < leastStretches {
		return records.Unknown
	}
	return studentT[len(parts)] * deviation(parts, whole) / value(math.Sqrt(float64(len(parts))))
}

func deviation(parts records.Sample, centre value) value {
	var squares value
	for _, part := range parts {
		squares += (part - centre) * (part - centre)
	}
	return value(math.Sqrt(float64(squares) / float64(len(parts)-1)))
}

// growthsOf compares each stretch with the same stretch of the other run, so that a
// trend that both share, such as a queue that builds up, is not taken for noise.
func growthsOf(before, after records.Sample, count int, statistic func(records.Sample) value) (growths records.Sample) {
	afters := split(after, count)
	for i, stretch := range split(before, count) {
		growths.Add(growth(statistic(stretch), statistic(afters[i])))
	}
	return growths
}

// smallerMargin returns the margin of the run outside a lasting change, if that is known and the smaller.
func smallerMargin(ofAll, ofRest value) value { return min(ofAll, ofRest.Or(ofAll)) }
