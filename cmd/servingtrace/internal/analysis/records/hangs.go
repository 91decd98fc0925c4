package records

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// EngineStopped is the cause of the wait of a request that a hung or dead engine left behind.
const EngineStopped = "engine_stopped"

const (
	// leastHang is how long an engine must be silent, and at least twice its longest step.
	leastHang = int64(2 * time.Second)
	// LeastUnserved is how many requests must come meanwhile. Of that many, a working engine would
	// have finished one, so it is not just that the scheduler's file was copied before the front end's.
	LeastUnserved = 10
)

// activity finds the engines that hung or died while their front end went on. The files then show only a request's
// arrival, as they do for one that was rejected. So a hang needs a request that the engine is known to have owed work.
// The zero value is ready for use.
type activity struct {
	// byHost has an entry for each leastHang of time, since the runs are known only at the end.
	byHost map[string]map[int64]*signs
}

// signs holds what was seen of a host within some stretch of time.
type signs struct {
	// worked is the latest time of its engine's work, and heard that of anything.
	worked, heard int64
	longestStep   int64
	// unserved counts the requests that were cut short without a token.
	unserved int
	// left is the last that was seen of a request that the engine took and left unfinished.
	left int64
}

func (a *activity) at(host string, heard int64) *signs {
	if a.byHost == nil {
		a.byHost = map[string]map[int64]*signs{}
	}
	if a.byHost[host] == nil {
		a.byHost[host] = map[int64]*signs{}
	}
	seen := a.byHost[host][heard/leastHang]
	if seen == nil {
		seen = &signs{}
		a.byHost[host][heard/leastHang] = seen
	}
	seen.heard = max(seen.heard, heard)
	return seen
}

func (a *activity) noteStep(step *Step) {
	seen := a.at(step.Scheduler.Host, step.End)
	seen.worked, seen.longestStep = max(seen.worked, step.End), max(seen.longestStep, step.End-step.Start, 1)
}

// noteRequest takes a half of a disaggregated request, not the pair. It counts output as work too, as the
// scheduler's file may end before the front end's.
func (a *activity) noteRequest(r *Request) {
	seen := a.at(r.Host, r.End)
	if r.wasServed() {
		seen.worked = max(seen.worked, r.End)
	} else {
		seen.unserved++
	}
	// An aborted request is partial if the engine never let it go.
	left := r.Outcome == semconv.Unfinished || (r.Outcome == semconv.Aborted && r.Partial)
	mayAwaitPrefill := r.Role == semconv.Decode && !r.wasServed()
	if left && r.End > r.Start && !mayAwaitPrefill {
		seen.left = max(seen.left, r.End)
	}
}

// Hang lasts from when an engine owed work and did none, until the last that was heard of its run.
type Hang struct {
	Host string
	Period
	// owedFrom is the time after which an unfinished request must have been seen to have been waiting then.
	owedFrom int64
}

// hangs returns each host's. Only a run can end in one.
func (a *activity) hangs(runs []Run) map[string][]*Hang {
	restarts := betweenRuns(runs)
	found := map[string][]*Hang{}
	for host, stretches := range a.byHost {
		byRun := map[int][]*signs{}
		for _, seen := range stretches {
			run := slices.IndexFunc(restarts, func(r Restart) bool { return r.Host == host && seen.heard < (r.From+r.To)/2 })
			byRun[run] = append(byRun[run], seen)
		}
		for _, run := range byRun {
			if h, hung := hangAtEndOf(host, run); hung {
				found[host] = append(found[host], &h)
			}
		}
	}
	return found
}

func hangAtEndOf(host string, run []*signs) (_ Hang, hung bool) {
	var worked, heard, longestStep int64
	for _, seen := range run {
		worked, heard, longestStep = max(worked, seen.worked), max(heard, seen.heard), max(longestStep, seen.longestStep)
	}
	least, from := max(leastHang, 2*longestStep), heard
	for _, seen := range run {
		if seen.left > worked-least {
			from = min(from, max(seen.left, worked))
		}
	}
	unserved := 0
	for _, seen := range run {
		if seen.heard >= from {
			unserved += seen.unserved
		}
	}
	return Hang{host, Period{from, heard}, from - least}, longestStep > 0 && heard > from+least && unserved >= LeastUnserved
}

// waitOut lengthens an unfinished request to the end of a hang that it was caught in.
func (r *Request) waitOut(h *Hang) {
	if r.Hang != nil || r.End <= h.owedFrom || r.Start > h.End {
		return
	}
	wait := Interval{semconv.Unrecorded, r.End, max(r.End, h.End)}
	if r.Get(measure.Steps).Or(0) == 0 && !r.wasServed() {
		wait.Name = semconv.Queue
		r.Route = new(*r.Route)
		r.Queue = QueueWait{Cause: EngineStopped}
	}
	r.End, r.Hang = wait.End, h
	r.setTimeIn(wait.Name, r.TimeIn(wait.Name).Or(0)+wait.Duration())
	r.Phases = append(r.Phases, wait)
}
