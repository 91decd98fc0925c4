package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// continuity says how a step follows on what was recorded of a request. This is
// how a pause in the recording is found where no row marks it.
type continuity uint8

const (
	// first: it is certainly the request's first step.
	first continuity = iota
	// follows: it comes directly after the last one recorded.
	follows
	// plausible: it is either of those, unless something else shows a gap.
	plausible
	// doubtful: earlier steps may be missing.
	doubtful
	// jumps: earlier steps are missing.
	jumps

	continuityCount
)

// continuityOf is told whether the recording may have been paused just before the step.
func (r *Request) continuityOf(m *event.Member, step *steps.Step, silent bool) continuity {
	if r.Steps == 0 && r.Preemptions > 0 {
		return doubtful
	}
	switch r.traits.MemberCounts {
	case event.Positions:
		return r.continuityByPosition(m, step, silent)
	case event.OutputLengths:
		return r.continuityByOutput(m, step, silent)
	default:
		return r.continuityWithoutCounts(m, step, silent)
	}
}

// advancesByOne reports whether a member's counts leave no room for a step since its last one.
func (r *Request) advancesByOne(m *event.Member) bool {
	last := r.progress.LastCount
	switch {
	case r.Steps == 0 || last == event.Unknown:
		return false
	case r.traits.MemberCounts == event.Positions:
		return m.StepIndex == last+1
	}
	return m.Work == event.Decoding && m.OutputLength == last+1
}

// admittedFor reports whether the request left the queue in the step's scheduling pass.
func (r *Request) admittedFor(step *steps.Step) bool {
	return step.ScheduleStart != 0 && r.progress.Admitted >= step.ScheduleStart
}

// waitWasRecorded reports whether no pause can lie between its entering the queue and the step.
// A silence is harmless if the request came at its end: an idle engine takes a request at once.
func (r *Request) waitWasRecorded(step *steps.Step, silent bool) bool {
	return r.Queued != 0 && (!silent || !r.traits.MayHavePaused(step.Began()-r.Queued))
}

// EndedWithLastStep returns a request, and when its last recorded step began, if that step is still
// open and the source's count of the output proves that it took no later one. Otherwise it returns nil.
func (t *Tracker) EndedWithLastStep(id string) (r *Request, began int64) {
	r = t.byID[id]
	if r == nil || !r.inFlight() || r.progress.Drafted || r.Missed.Steps {
		return nil, 0
	}
	if tokens := r.tokensBySource(); tokens <= 0 || tokens > r.lastEntry().Tokens {
		return nil, 0
	}
	return r, r.lastEntry().Began
}
