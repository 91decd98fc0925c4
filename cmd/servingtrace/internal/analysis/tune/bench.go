package tune

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
)

const (
	// A run has between so many requests for each recorded replica. A short load is repeated, since a queue that
	// grows for ever looks harmless at first. Of a long one the busiest stretch is taken.
	leastRequests = 1500
	mostRequests  = 4000

	// Loads are searched between these multiples of the recorded one, to this precision.
	lowestLoad  = 0.001
	highestLoad = 1000
	precision   = 0.01

	// A server keeps up if it has begun to answer the last request within this share of the load's length.
	mostBacklog = 0.03
	// The recording supports a run that has at most this share of its time in steps larger than any recorded.
	mostLarger = 0.1
)

// cautious takes every step as one standard error slower, so that no setting wins by what is not known of it.
var cautious = predict.Trial{Slowness: 1, SpreadStalls: true}

// bench tries settings at multiples of the recorded load.
type bench struct {
	model *predict.Model
	goal  Goal
	load  simulate.Load
	// recordedOnly lets no run pass that rests on steps larger than any recorded.
	recordedOnly bool
}

func newBench(model *predict.Model, goal Goal) bench {
	replicas := model.Pools[len(model.Pools)-1].Replicas
	return bench{model: model, goal: goal, load: busiest(model.Load, mostRequests*replicas).Repeated(leastRequests * replicas)}
}

// withAllRequests returns a bench that leaves out no part of a long load.
func (b bench) withAllRequests() bench {
	if len(b.model.Load.Requests) > len(b.load.Requests) {
		b.load = b.model.Load
	}
	return b
}

// busiest returns so many requests in a row, which came in the shortest time.
func busiest(load simulate.Load, count int) simulate.Load {
	all := load.Requests
	if len(all) <= count {
		return load
	}
	first := 0
	length := func(from int) float64 { return all[from+count-1].Arrival - all[from].Arrival }
	for from := range len(all) - count + 1 {
		if load.Users == 0 && length(from) < length(first) {
			first = from
		}
	}
	load.Requests = slices.Clone(all[first : first+count])
	for i := range load.Requests {
		load.Requests[i].Arrival -= all[first].Arrival
	}
	return load
}

// users returns the users of a closed loop at a multiple of its load, or 0 for an open loop.
func (b bench) users(factor float64) int {
	if b.load.Users == 0 {
		return 0
	}
	return min(max(int(math.Round(factor*float64(b.load.Users))), 1), predict.MostUsers)
}

// whole moves a multiple of a closed loop's load to a whole number of users.
func (b bench) whole(factor float64) float64 {
	if b.load.Users == 0 {
		return factor
	}
	return float64(b.users(factor)) / float64(b.load.Users)
}

func (b bench) leastLoad() float64 { return b.whole(lowestLoad) }

// run is what one load on one server gave.
type run struct {
	load   simulate.Load
	result simulate.Result
	reach  predict.Reach
	// met is the share of requests that met the SLO, and rate the requests that were served a second.
	met, rate float64
	keepsUp   bool
}

// judged leaves out the latencies of a closed loop's first requests.
func (r run) judged() Judged {
	load := r.load
	load.Requests = slices.Clone(load.Requests)
	for i := range load.Users {
		load.Requests[i].Cut = true
	}
	return Judged{records.Value(r.met), predict.FiguresOf(load, r.result)}
}

func (b bench) try(change predict.Change, factor float64) (r run, err error) {
	// More replicas need more requests, for each to see as many.
	r.load = b.load.Repeated(leastRequests / 4 * max(change.Replicas, change.DecodeInstances))
	if users := b.users(factor); users > 0 {
		// All users begin at once. That must not be most of what is judged.
		r.load = r.load.Repeated(4 * users).WithUsers(users)
	} else {
		r.load = r.load.Faster(factor)
	}
	if r.result, r.reach, err = b.model.Run(r.load, change, cautious); err != nil {
		return r, err
	}

	outcomes := r.result.Outcomes
	first, last := outcomes[r.load.Users], outcomes[len(outcomes)-1]
	length := last.Arrival - first.Arrival
	r.met = float64(MetShare(b.goal.SLO, r.load.Requests[r.load.Users:], outcomes[r.load.Users:]))
	r.rate = float64(len(outcomes)-1-r.load.Users) / length
	if all := b.model.Load.Requests; r.load.Users == 0 {
		// That of the whole load, although its busiest stretch is tried.
		r.rate = factor * float64(len(all)-1) / all[len(all)-1].Arrival
	}
	r.keepsUp = r.load.Users > 0 || backlog(outcomes) <= mostBacklog*length
	return r, nil
}

// backlog returns how much longer the last requests took than the first: the time by which the server has fallen behind.
func backlog(outcomes []simulate.Outcome) float64 {
	part := len(outcomes) / 20
	wait := func(o simulate.Outcome) records.Value { return records.Value(o.End - o.Arrival) }
	firstToken := func(o simulate.Outcome) records.Value { return records.Value(o.FirstToken - o.Arrival) }
	early, late := outcomes[:part], outcomes[len(outcomes)-part:]
	growth := func(of func(simulate.Outcome) records.Value) records.Value {
		return records.Gather(late, of).Median() - records.Gather(early, of).Median()
	}
	// An engine that admits everyone queues them after their first token. A fuller batch alone makes
	// answers slower too, so that counts only beyond an answer's own time.
	return float64(max(growth(firstToken), growth(wait)-2*records.Gather(early, wait).Median()))
}

func (r run) isSupported() bool { return r.reach.Larger <= mostLarger*r.reach.All }

func (b bench) passes(r run, err error) bool {
	return err == nil && r.keepsUp && r.met >= b.goal.Share && (!b.recordedOnly || r.isSupported())
}

// meets is false for settings that cannot be.
func (b bench) meets(change predict.Change, factor float64) bool {
	return b.passes(b.try(change, factor))
}

// capacityOf returns what a candidate can bear, beginning at a guess.
func (b bench) capacityOf(c *Candidate, guess float64) Capacity {
	load, rate := b.capacity(c.Ratio.with(c.Changes), guess)
	if load == 0 {
		return Capacity{}
	}
	return Capacity{records.Value(load), b.users(load), records.Value(rate)}
}

// capacity returns the most load that meets the goal, or 0, and the rate of requests at that load.
func (b bench) capacity(change predict.Change, guess float64) (load, rate float64) {
	tooMuch := math.Inf(1)
	// Until the capacity is bracketed, each stride is the square of the last.
	for next, stride := b.whole(guess), 1.2; next > load && next < tooMuch && tooMuch > load*(1+precision); stride *= stride {
		r, err := b.try(change, next)
		switch {
		case err != nil:
			return 0, 0
		case !b.passes(r, nil):
			tooMuch = next
		case b.load.Users > 0 && load > 0 && math.IsInf(tooMuch, 1) && next > 2*load && r.rate < rate*(1+precision):
			// More users only wait longer, which this SLO does not mind.
			return load, rate
		default:
			load, rate = next, r.rate
		}
		switch {
		case load == 0:
			next = max(tooMuch/stride, lowestLoad)
		case math.IsInf(tooMuch, 1):
			next = min(max(load*stride, load+b.leastLoad()), highestLoad)
		default:
			next = math.Sqrt(load * tooMuch)
		}
		if next = b.whole(next); load == 0 && next >= tooMuch && tooMuch > b.leastLoad() {
			next = tooMuch - b.leastLoad()
		}
	}
	return load, rate
}
