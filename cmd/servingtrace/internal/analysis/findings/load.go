package findings

import (
	"math"
	"slices"
	"sort"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const (
	leastLoadRatio = 1.5
	// leastDeviations is by how many standard deviations of chance a scheduler must be busier.
	leastDeviations = 4
	// A scheduler keeps up to mostMarks of its running totals, and a comparison must span leastMarks of them.
	mostMarks  = 1024
	leastMarks = 32
)

// loads holds what each scheduler computed over time. The zero value is ready for use.
type loads struct {
	all      []*load
	byID     map[records.SchedulerID]*load
	requests int
}

// load is one scheduler's work.
type load struct {
	// Scheduler is without its steps.
	records.Scheduler
	// marks holds the total before the first step, and before every stride-th after it. The total's time is the last step's end.
	marks  []mark
	stride int
	total  mark
}

type mark struct {
	at     int64
	steps  int
	tokens value
}

func (l *loads) add(rec *records.Recording) {
	if l.byID == nil {
		l.byID = map[records.SchedulerID]*load{}
	}
	l.requests += len(rec.Requests)
	for _, s := range rec.Schedulers {
		own := l.byID[s.SchedulerID]
		if own == nil {
			own = &load{Scheduler: records.Scheduler{SchedulerID: s.SchedulerID, MixesRanks: s.MixesRanks}, stride: 1}
			l.all, l.byID[s.SchedulerID] = append(l.all, own), own
		}
		if s.Role != "" { // Only a part with one of its requests shows it.
			own.Role = s.Role
		}
		for _, step := range s.Steps {
			own.add(step)
		}
	}
}

func (l *load) add(step *records.Step) {
	if len(l.marks) == mostMarks {
		l.stride *= 2
		l.marks = slices.DeleteFunc(l.marks, func(m mark) bool { return m.steps%l.stride != 0 })
	}
	if l.total.steps%l.stride == 0 {
		l.marks = append(l.marks, mark{step.Execute.Start, l.total.steps, l.total.tokens})
	}
	l.total = mark{step.Execute.End, l.total.steps + 1, l.total.tokens + step.Tokens().Or(0)}
}

// between counts the steps that began from one time until another, and their tokens.
func (l *load) between(from, to int64) (steps int, tokens value) {
	before := func(at int64) mark {
		if i := sort.Search(len(l.marks), func(i int) bool { return l.marks[i].at >= at }); i < len(l.marks) {
			return l.marks[i]
		}
		return l.total
	}
	first, last := before(from), before(max(from, to))
	return last.steps - first.steps, last.tokens - first.tokens
}

// commonTime returns when both ran. It is empty for one engine before and after a restart.
func commonTime(a, b *load) (from, to int64) {
	return max(a.marks[0].at, b.marks[0].at), min(a.total.at, b.total.at)
}

// isLeftover is for a process's steps of no known rank, which would pass for a rank with little load.
func (l *loads) isLeftover(of *load) bool {
	ranked := func(other *load) bool { return other.Process == of.Process && other.Rank != "" }
	return of.MixesRanks || (of.Rank == "" && slices.ContainsFunc(l.all, ranked))
}

// requestsDuring estimates them by the share of all tokens that was computed then.
func (l *loads) requestsDuring(during records.Interval) value {
	var then, all value
	for _, own := range l.all {
		_, tokens := own.between(during.Start, during.End)
		then, all = then+tokens, all+own.total.tokens
	}
	return value(l.requests) * then / all
}

// mayBeChance reports whether random routing could give one scheduler that many times the mean load of its peers.
// Requests' lengths are taken to vary by as much as their mean, which doubles the variance.
func mayBeChance(ratio, requests value, peers int) bool {
	each := float64(requests) / float64(peers+1)
	return float64(ratio) < 1+leastDeviations*math.Sqrt(2/each*(1+1/float64(peers)))
}

// uneven compares each scheduler with the others of its role, over the time in which both ran.
func (l *loads) uneven() *Finding {
	schedulers := slices.DeleteFunc(slices.Clone(l.all), l.isLeftover)
	var found *Finding
	var highest value
	for _, busy := range schedulers {
		var own, others records.Sample
		var compared records.Interval
		for _, peer := range schedulers {
			from, to := commonTime(busy, peer)
			steps, tokens := busy.between(from, to)
			if peer == busy || peer.Role != busy.Role || steps < max(leastSteps, leastMarks*max(busy.stride, peer.stride)) {
				continue
			}
			_, peersTokens := peer.between(from, to)
			own.Add(tokens)
			others.Add(peersTokens)
			compared.Extend(from, to)
		}
		ratio := (own.Mean() / others.Mean()).Or(0)
		if ratio < max(leastLoadRatio, highest) || mayBeChance(ratio, l.requestsDuring(compared), len(others)) {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_load", Title: "One rank or instance gets more of the load", Share: records.Unknown,
			Scheduler: busy.String(),
			Try: "Check how the router or the data-parallel balancer spreads requests: " +
				"sticky sessions, or counting requests of very different lengths alike.",
		}
		found.note("While the others ran too, %s computed %s tokens, %s times their mean of %s.",
			busy, own.Mean().Short(), ratio.Short(), others.Mean().Short())
	}
	return found
}
