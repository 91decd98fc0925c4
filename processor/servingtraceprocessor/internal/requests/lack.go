package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Lack is a kind of row that the source should have had for a request.
type Lack uint8

// The kinds.
const (
	LacksNothing Lack = iota
	LacksArrival
	LacksQueueing
	LacksOutput
	LacksEnd
	LacksInputLength
	LacksLookup

	LackCount
)

// Lack returns the first thing that a closed request lacks, although the rows around it were recorded.
func (t *Tracker) Lack(r *Request) Lack {
	if r.traits.MemberCounts == event.NoCounts || r.Side == semconv.Dispatch {
		return LacksNothing // It took no step, or its source does not see the scheduler.
	}
	queued := r.Queued != 0 || r.Ready != 0
	endedPrefill := r.Side == semconv.Prefill && r.progress.Yields > 0
	switch {
	case queued && t.lacksArrival(r), queued && !r.deliversEachStep() && r.Responded != 0 && r.Arrival == 0:
		return LacksArrival
	case !queued && r.Scheduled != 0 && !r.Missed.Steps:
		return LacksQueueing
	case r.lacksOutput():
		return LacksOutput
	case r.Responded != 0 && r.Released == 0, r.Outcome == "", r.Missed.Response, endedPrefill && !r.ended():
		return LacksEnd
	case r.Arrival != 0 && t.awaitsAnyResponse(r):
		return LacksEnd
	case r.Arrival != 0 && r.InputTokens == event.Unknown && r.Side != semconv.Decode:
		return LacksInputLength
	case r.traits.MemberCounts == event.Lookups && r.Scheduled != 0 && !r.progress.HasCachedShare:
		return LacksLookup
	}
	return LacksNothing
}

// deliversEachStep reports whether its source records each output at the front end.
func (r *Request) deliversEachStep() bool {
	return r.traits.StepEnd != event.EndsWithCall && r.traits.MemberCounts != event.NoCounts
}

// lacksOutput reports whether a source that records each output at the front end has none of its.
func (r *Request) lacksOutput() bool {
	atFrontEnd := r.Arrival != 0 || r.Responded != 0
	return r.deliversEachStep() && atFrontEnd && r.progress.Yields > 0 && r.progress.Deliveries == 0
}

// Unrecorded returns the nanoseconds of a closed request's budget that are unrecorded.
func (r *Request) Unrecorded() int64 {
	if !r.Missed.Anything && !r.Missed.Waits {
		return 0
	}
	phases, tiled := r.Phases()
	if !tiled {
		phases = nil
	}
	for _, part := range r.Budget(phases) {
		if part.Name == semconv.Unrecorded {
			return part.Nanoseconds
		}
	}
	return 0
}
