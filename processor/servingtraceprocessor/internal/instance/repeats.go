package instance

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file is for ranks that each record a copy of the scheduler: see event.Traits.RanksRepeat. Nothing names a rank.
// Two processes are of one engine if they serve the same request. One then leads, and the others count as its workers.

// ranksCatchUp is how long a scheduler must have been idle for all of its ranks to have recorded its last step.
const ranksCatchUp = int64(400 * time.Millisecond)

// isRepeat reports whether an event is another rank's copy of one that its leader records.
func (in *Instance) isRepeat(e *event.Event) bool {
	switch e.Kind {
	case event.Queued, event.Scheduled, event.HandedOver:
		if in.joinsLeader(e) {
			return true
		}
	case event.Load, event.LookedUp, event.Collected, event.Ended:
	default:
		return false
	}
	s := in.schedulerOfProcess(steps.WorkerOf(e))
	if s == nil {
		return false
	}
	if !s.HasOpenSteps() && e.End-s.lastUsed > ranksCatchUp {
		in.leadWithFirstRank(s)
	}
	return !s.Wrote(e)
}

// schedulerOfProcess returns the scheduler that a process is, or is a rank of. It may be nil.
func (in *Instance) schedulerOfProcess(process steps.Worker) *scheduler {
	id, isRank := in.schedulers.workers[process]
	for _, s := range in.schedulers.all {
		if (isRank && s.ID == id) || (!isRank && s.worker() == process) {
			return s
		}
	}
	return nil
}

func (s *scheduler) worker() steps.Worker {
	return steps.Worker{PID: s.Process.PID, Host: s.Process.Host}
}

// joinsLeader reports whether an event is the first to show that its process serves another's request.
func (in *Instance) joinsLeader(e *event.Event) bool {
	process, id := steps.WorkerOf(e), e.Name
	if _, isRank := in.schedulers.workers[process]; isRank {
		return false
	}
	if e.Members != nil {
		id = string(e.Members.First().ID)
	}
	server, served := in.requests.ServerOf(id)
	if !served || server == process {
		return false
	}
	leader, own := in.schedulerOfProcess(server), in.schedulerOfProcess(process)
	if leader == nil || leader == own || (own != nil && own.HasOpenSteps()) {
		return false
	}
	if own != nil {
		in.forget(own)
	}
	in.schedulers.workers[process], in.schedulers.workers[leader.worker()] = leader.ID, leader.ID
	if !leader.HasOpenSteps() {
		in.leadWithFirstRank(leader)
	}
	return true
}

// leadWithFirstRank lets the lowest pid lead. That is rank 0, which hands out the results.
func (in *Instance) leadWithFirstRank(s *scheduler) {
	pids := []int64{s.Process.PID}
	for rank, id := range in.schedulers.workers {
		if id == s.ID && rank.Host == s.Process.Host {
			pids = append(pids, rank.PID)
		}
	}
	s.changing().Process.PID = slices.Min(pids)
}
