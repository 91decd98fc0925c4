package records

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// EngineStopped is the cause of the wait of a request that a hung or dead engine left behind.
const EngineStopped = "engine_stopped"

// leastHang is how long an engine must be silent, and at least twice its longest step.
const leastHang = int64(2 * time.Second)

// activity finds the engines that hung or died while their front end went on. The files then show only a request's
// arrival, as they do for one that was rejected. But an engine that rejects a request goes on with the work that it has.
// The zero value is ready for use.
type activity struct {
	// byHost has an entry for each leastHang of time, since the runs are known only at the end.
	byHost map[string]map[int64]signs
}

// signs holds the latest times of a host within some stretch.
type signs struct {
	// worked is of its engine, left of a request that the engine did not finish, and heard of anything.
	worked, left, heard int64
	longestStep         int64
}

func (s signs) with(other signs) signs {
	return signs{max(s.worked, other.worked), max(s.left, other.left), max(s.heard, other.heard), max(s.longestStep, other.longestStep)}
}

func (a *activity) note(host string, seen signs) {
	if a.byHost == nil {
		a.byHost = map[string]map[int64]signs{}
	}
	if a.byHost[host] == nil {
		a.byHost[host] = map[int64]signs{}
	}
	stretches, at := a.byHost[host], seen.heard/leastHang
	stretches[at] = stretches[at].with(seen)
}

func (a *activity) noteStep(step *Step) {
	a.note(step.Scheduler.Host, signs{worked: step.End, heard: step.End, longestStep: max(step.End-step.Start, 1)})
}

// noteRequest counts output as work too, as the scheduler's file may end before the front end's.
func (a *activity) noteRequest(r *Request) {
	seen := signs{heard: r.End}
	switch {
	case r.Outcome == semconv.Completed, r.Outcome == "":
		seen.worked = r.End
	case r.Outcome == semconv.Unfinished && r.End > r.Start:
		seen.worked, seen.left = r.End, r.End
	}
	a.note(r.Host, seen)
}

// hang lasts from an engine's last work until the last that was heard of its run.
type hang struct {
	Interval
	// owedFrom is the time after which an unfinished request must have been seen to have been waiting then.
	owedFrom int64
}

// hangs returns each host's. Only a run can end in one.
func (a *activity) hangs(runs []Run) map[string][]hang {
	restarts := betweenRuns(runs)
	found := map[string][]hang{}
	for host, stretches := range a.byHost {
		byRun := map[int]signs{}
		for _, seen := range stretches {
			run := slices.IndexFunc(restarts, func(r Restart) bool { return r.Host == host && seen.heard < (r.From+r.To)/2 })
			byRun[run] = byRun[run].with(seen)
		}
		for _, run := range byRun {
			least := max(leastHang, 2*run.longestStep)
			if hadSteps := run.longestStep > 0; hadSteps && run.left > run.worked-least && run.heard > run.worked+least {
				found[host] = append(found[host], hang{Interval{Start: run.worked, End: run.heard}, run.worked - least})
			}
		}
	}
	return found
}

// waitOut lengthens an unfinished request to the end of a hang that it was caught in.
func (r *Request) waitOut(h hang) {
	if r.End <= h.owedFrom || r.End > h.End {
		return
	}
	wait := Interval{semconv.Unrecorded, r.End, h.End}
	if r.Get(measure.Steps).Or(0) == 0 && !r.wasServed() {
		wait.Name = semconv.Queue
		r.Route = new(*r.Route)
		r.Queue = QueueWait{Cause: EngineStopped}
	}
	r.End, r.EngineStoppedAt = h.End, h.Start
	r.setTimeIn(wait.Name, r.TimeIn(wait.Name).Or(0)+wait.Duration())
	r.Phases = append(r.Phases, wait)
}
