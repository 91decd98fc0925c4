package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// sequel says how a step follows on what was recorded of a request. The rows do
// not mark where profiling was off, so this is how a hole is found.
type sequel uint8

const (
	// first: it is certainly the request's first step.
	first sequel = iota
	// follows: it comes directly after the last one recorded.
	follows
	// plausible: it is either of those, unless something else shows a hole.
	plausible
	// unknown: earlier steps may be missing.
	unknown
	// jumps: earlier steps are missing.
	jumps
)

func (r *Request) sequelTo(m event.Member, step *steps.Step, idle int64) sequel {
	p := &r.Progress
	switch {
	case r.Steps == 0:
		return r.firstSequel(m, step, idle)
	case m.Work != event.Counted:
		return namedSequel(m.Turn-p.Turn, m.Work != event.Decoding, idle)
	case m.Turn != event.Unknown && m.Turn != p.Turn+1:
		return jumps
	// Rejected drafts make it advance by less than was scheduled.
	case p.Recomputing || m.Computed == event.Unknown || (m.Computed > p.Computed && m.Computed <= p.Computed+p.Scheduled):
		return follows
	}
	return jumps
}

// namedSequel goes by how much the output grew, which chunks and recomputations leave open.
func namedSequel(advance int64, prefill bool, idle int64) sequel {
	switch {
	case advance == 1 && !prefill:
		return follows
	case idle >= steps.ShortestHole || advance > event.MostDrafts:
		return jumps
	case prefill:
		return plausible
	}
	return follows
}

func (r *Request) firstSequel(m event.Member, step *steps.Step, idle int64) sequel {
	admitted := r.Progress.Admitted != 0 && r.Progress.Admitted >= step.ScheduleStart && step.ScheduleStart != 0
	// An idle engine takes a request at once.
	prompt := idle < steps.ShortestHole || r.Queued > step.Began()-steps.ShortestHole
	switch {
	case r.Preemptions > 0:
		return unknown
	case m.Turn <= 0 && (m.Work == event.Counted || m.Work == event.Prefill || r.Ready != 0):
		return first
	case m.Work == event.Chunk && r.Queued != 0 && prompt:
		return plausible // Every chunk has turn 0, also in a recomputation.
	case m.Work == event.Counted && admitted && r.Queued != 0 && prompt:
		return plausible // The turn runs on when a client uses an id again.
	case admitted || m.Work == event.Chunk:
		return unknown
	}
	return jumps
}
