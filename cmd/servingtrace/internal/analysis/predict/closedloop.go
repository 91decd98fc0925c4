package predict

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const (
	// leastTurns is how many requests must follow an earlier one's end before a loop is taken as closed.
	leastTurns = 12
	// mostThinkers bounds the search: there may be so many users for each request that was open at once.
	mostThinkers = 8
	// pauseSample is how many pauses are looked at for each number of users.
	pauseSample = 256
)

// IsClosedLoop reports whether a recording's clients each wait for an answer before they send again.
func IsClosedLoop(rec *records.Recording) bool {
	users, _ := findClosedLoop(replayable(rec))
	return users > 0
}

// findClosedLoop returns the number of users and their pause between requests, or zero users for an open loop.
//
// With n users, the request that arrives n places after another follows the end that has that other's place.
// So the loop is closed if, for some n, the pauses from those ends to those arrivals are all alike.
func findClosedLoop(requests []*records.Request) (users int, think float64) {
	if len(requests) <= leastTurns {
		return 0, 0
	}
	var ends []int64
	var gaps records.Sample
	for i, r := range requests {
		ends = append(ends, r.End)
		if i > 0 {
			gaps.Add(records.Milliseconds(r.Start - requests[i-1].Start))
		}
	}
	slices.Sort(ends)
	// Beside one long silence, any pauses would look alike.
	slices.Sort(gaps)
	gaps = gaps[:len(gaps)-1]
	pausesOf := func(users int) records.Sample {
		pauses := make(records.Sample, 0, pauseSample)
		for i := users; i < len(requests); i += 1 + len(requests)/pauseSample {
			pauses.Add(records.Milliseconds(requests[i].Start - ends[i-users]))
		}
		return pauses
	}

	atOnce := mostAtOnce(requests, ends)
	// A response can be recorded a moment after its client has sent the next request.
	fewest := max(atOnce-2-atOnce/20, 1)
	var best records.Sample
	var leastSpread records.Value
	for n := fewest; n <= mostThinkers*atOnce && len(requests)-n >= max(leastTurns, n/2); n += 1 + n/2048 {
		pauses := pausesOf(n)
		if spread := spreadOf(pauses); (best == nil || spread < leastSpread) && pauses.Median() > -1 {
			users, best, leastSpread = n, pauses, spread
		}
	}
	if best == nil {
		return 0, 0
	}
	if leastSpread < 0.3*spreadOf(gaps) {
		return users, float64(max(best.Median(), 0)) / 1000
	}

	// A busy client's pauses vary by more than the gaps between arrivals, but its users are hardly ever idle.
	// An open loop at a steady rate looks the same, except that its arrivals are regular.
	pauses := pausesOf(atOnce)
	neverIdle := pauses.Percentile(90) < 0.03*records.Gather(requests, (*records.Request).Duration).Median()
	regular := spreadOf(gaps) < 0.2*gaps.Mean() && pauses.Median() > 0.1*gaps.Mean()
	if neverIdle && !regular && len(requests)-atOnce >= max(leastTurns, atOnce/2) {
		return atOnce, float64(pauses.Median()) / 1000
	}
	return 0, 0
}

func mostAtOnce(requests []*records.Request, ends []int64) (most int) {
	ended := 0
	for i, r := range requests {
		for ended < i && ends[ended] <= r.Start {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

// spreadOf returns the mean distance from the median.
func spreadOf(s records.Sample) records.Value {
	median := s.Median()
	return records.Sum(s, func(v records.Value) records.Value { return max(v-median, median-v) }) / records.Value(len(s))
}
