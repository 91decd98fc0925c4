package compare

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// mostParts can be cut evenly into stretches and into slices.
const mostParts = 2 * sliceCount

// timesOfParts cuts a run's output tokens into equal parts, and returns how long each took.
// A request's tokens are spread evenly over its life. Parts of equal time would give
// a slow period more weight than its share of the load.
func timesOfParts(run *Run, parts int) (times records.Sample) {
	type change struct{ at, rate value }
	var changes []change
	var total value
	for _, r := range run.requests {
		if rate := r.outputTokens() / r.duration(); rate.Or(0) > 0 {
			start := records.Milliseconds(r.start - run.requests[0].start)
			changes = append(changes, change{start, rate}, change{start + r.duration(), -rate})
			total += r.outputTokens()
		}
	}
	if len(changes) == 0 || parts == 0 {
		return nil
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var now, began, rate, done value
	// Rounding must not push a part's end beyond a pause that follows it, or beyond the run.
	goal := func() value { return total * (value(len(times)+1)/value(parts) - 1e-6) }
	for _, next := range changes {
		reached := done + rate*(next.at-now)
		for len(times) < parts && reached >= goal() {
			end := now + (goal()-done)/rate
			times = append(times, end-began)
			began = end
		}
		now = next.at
		done = reached
		rate += next.rate
	}
	return times
}
