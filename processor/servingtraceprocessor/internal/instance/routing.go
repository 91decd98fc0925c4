package instance

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file finds the scheduler of an event that the scheduler did not record itself.

// notAStep stands in for the scheduler of a thread whose replies are about something other than steps.
const notAStep = -2

// schedulerOfWorker returns the scheduler that an event's process is or works for, or nil.
func (in *Instance) schedulerOfWorker(e *event.Event) *scheduler {
	worker := steps.WorkerOf(e)
	if id := in.schedulerNamedBy(e); id != event.Unknown {
		in.schedulers.workers[worker] = id
	}
	if id, known := in.schedulers.workers[worker]; known {
		return in.schedulers.withID(id)
	}
	return in.schedulerByProcess(e.Process).changing()
}

// schedulerNamedBy returns the id of the scheduler that a forward pass names by its rank or by
// a request, or event.Unknown. Only so can the schedulers of one process be told apart.
func (in *Instance) schedulerNamedBy(e *event.Event) int {
	if e.Details != nil && e.Details.Rank != "" {
		for _, s := range in.schedulers.all {
			if s.Rank == e.Details.Rank && s.Process.Host == e.Process.Host && s.Process.PID == e.Process.Parent {
				return s.ID
			}
		}
	}
	if e.Members == nil {
		return event.Unknown
	}
	return in.requests.SchedulerOf(string(e.Members.First().ID))
}

// schedulerByProcess returns the one scheduler that is the worker or its parent, or else the one with its rank.
func (in *Instance) schedulerByProcess(worker *event.Process) *scheduler {
	var related, sameRank candidates
	for _, s := range in.schedulers.all {
		switch local := s.Process.Host == worker.Host; {
		case local && (s.Process.PID == worker.PID || s.Process.PID == worker.Parent):
			related.add(s)
		case local && s.Process.Parent == worker.PID:
			return nil // It is the front end.
		case !in.named && worker.Parent != 0:
			// Its own scheduler has not been seen yet.
		case len(in.schedulers.all) == 1 || (worker.Rank != "" && s.Process.Rank == worker.Rank):
			sameRank.add(s)
		}
	}
	if related.count > 0 {
		return related.only()
	}
	return sameRank.only()
}

type candidates struct {
	last  *scheduler
	count int
}

func (c *candidates) add(s *scheduler) { c.last, c.count = s, c.count+1 }

func (c *candidates) only() *scheduler {
	if c.count != 1 {
		return nil
	}
	return c.last
}

// deliver also learns whose output a thread hands out.
func (in *Instance) deliver(e *event.Event) {
	scheduledAgain := in.requests.Deliver(e)
	if e.Thread == 0 {
		return
	}
	if s := in.schedulers.withID(in.requests.SchedulerOf(e.Name)); s != nil {
		in.schedulers.replyThreads[e.Thread] = s.ID
		if scheduledAgain {
			s.NoteLateOutput()
		}
	} else if _, known := in.schedulers.replyThreads[e.Thread]; !known && in.requests.AwaitsFirstStep(e.Name) {
		in.schedulers.replyThreads[e.Thread] = notAStep // It tells of KV transfers.
	}
}

func (in *Instance) reply(e *event.Event) {
	in.requests.NoteOutputThread(e.Thread)
	var s *scheduler
	if id, known := in.schedulers.replyThreads[e.Thread]; known {
		s = in.schedulers.withID(id)
	} else if len(in.schedulers.all) == 1 {
		s = in.schedulers.all[0].changing()
	}
	if s != nil {
		s.Reply(e)
	}
}
