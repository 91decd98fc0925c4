package compare

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// A run's latencies follow its random arrivals, and near saturation one burst marks all the rest of the run,
// which no estimate of noise from within that run can show. Requests that arrived to an equally
// crowded server do not differ in this way. So a request figure fails a gate only if they confirm it.

// confirmingNoises is how many times its noise a confirming change must be. A gate looks at ten
// request figures, and would fail by chance too often if each were judged at 99%.
const confirmingNoises = 1.5

// crowded is a request, with the number of others that were open on its host when it arrived.
type crowded struct {
	*request
	others int
}

func withCrowds(run *Run) (all []crowded) {
	ends := map[string][]int64{}
	for _, r := range run.requests {
		open := ends[r.host]
		ended, _ := slices.BinarySearch(open, r.start+1)
		open = open[ended:]
		all = append(all, crowded{r, len(open)})
		at, _ := slices.BinarySearch(open, r.end)
		ends[r.host] = slices.Insert(open, at, r.end)
	}
	return all
}

// likeRequests holds pairs of requests that met equal crowds, in the baseline's order.
type likeRequests []pairOf[crowded]

func pairByCrowd(baseline, candidate *Run) likeRequests {
	return pairAlike(withCrowds(baseline), withCrowds(candidate), func(r crowded) int { return r.others })
}

// series returns a figure of the pairs in which both requests have it.
func (pairs likeRequests) series(of func(*request) value) (s series) {
	for _, p := range pairs {
		if before, after := of(p.baseline.request), of(p.candidate.request); (before + after).Known() {
			s.before.Add(before)
			s.after.Add(after)
		}
	}
	return s
}

// clearlyGrew reports whether a statistic grew by enough to confirm a failure.
func (s series) clearlyGrew(statistic func(records.Sample) value, perStretch int, long bool) bool {
	noise := max(s.margin(statistic, perStretch, long), leastNoise)
	return growth(statistic(s.before), statistic(s.after)) > confirmingNoises*noise
}

type pairOf[T any] struct{ baseline, candidate T }

// pairAlike matches items of the same class, in the baseline's order. Where one run
// has more of a class, they are taken at even distances.
func pairAlike[T any, Class comparable](baseline, candidate []T, classOf func(T) Class) (pairs []pairOf[T]) {
	group := func(items []T) map[Class][]int {
		groups := map[Class][]int{}
		for i, item := range items {
			class := classOf(item)
			groups[class] = append(groups[class], i)
		}
		return groups
	}
	candidates, partners := group(candidate), slices.Repeat([]int{-1}, len(baseline))
	for class, before := range group(baseline) {
		after := candidates[class]
		count := min(len(before), len(after))
		for i := range count {
			pick := func(indices []int) int { return indices[(2*i+1)*len(indices)/(2*count)] }
			partners[pick(before)] = pick(after)
		}
	}
	for i, item := range baseline {
		if partner := partners[i]; partner >= 0 {
			pairs = append(pairs, pairOf[T]{item, candidate[partner]})
		}
	}
	return pairs
}
