// Package requests follows each request from its arrival to its end, and works out
// how its time was spent and which other requests delayed it.
package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Request is what is known of one request.
type Request struct {
	Identity
	Timeline
	Counts
	Ending
	Missed     Missed
	Attributes []event.Attribute
	// Measured holds the numbers that its own events carried.
	Measured  measure.Values
	TokenGaps TokenGaps
	// Subspans are the spans under its phases.
	Subspans []Subspan
	// Wait says what held it in the queue.
	Wait QueueWait

	// traits are those of the source that recorded its steps.
	traits   event.Traits
	progress progress
	// recent holds its last few steps. They are not in the totals yet, since they may prove to be surplus.
	recent []stepEntry
	// satOut is what others' prefill steps have cost it since its last step, or nil.
	satOut  *delay
	account account
	// entering holds its entries into the queue that no settled step has followed yet.
	entering []queueEntry
	// membership is set while it is in a cohort, and journal on a cohort's stand-in.
	membership *membership
	journal    *journal
	// queueNote is set while scheduling passes leave it waiting.
	queueNote *queueNote
	// groupName is the result of group, once that has been called.
	groupName *string
	// maxStalls is as in the Environment.
	maxStalls int
	// changedIn is the tracker's count of saves when it last changed.
	changedIn uint64
}

// Identity says which request it is, and where it runs.
type Identity struct {
	// Serial numbers an instance's requests from 1. Unlike an id it never recurs.
	Serial         uint64
	Ref            ids.Ref
	ID, ResponseID string
	Host           string
	// PID is the process that queued it.
	PID int64
	// Scheduler is the id of the scheduler that serves it, or event.Unknown.
	Scheduler int
	// ExpectsArrival is whether its id shows that a front end received it.
	ExpectsArrival bool
	// MayBeProbe is whether it is the engine's own health probe unless it proves otherwise.
	MayBeProbe bool
	// Side is its role in a disaggregated engine, or semconv.Dispatch on the coordinator.
	Side string
	// ParentSpan is the span that it is a child of, or zero.
	ParentSpan uint64
	// NoFrontEnd is whether its arrival is known from the engine alone, so that no response will be recorded.
	NoFrontEnd bool
	// MadeByFrontEnd is whether it is one of a call's choices, which no row joins to that call's arrival.
	MadeByFrontEnd bool
}

// Timeline holds a request's moments. Those that are not known are zero.
type Timeline struct {
	// Began is its first event and LastSeen its last.
	Began, LastSeen int64
	Arrival         int64
	Queued          int64
	// Admitted is when it was first given KV cache, and Ready when that had been filled from another instance.
	Admitted, Ready int64
	// Scheduled is the start of the first pass that took it.
	Scheduled int64
	// FirstToken and LastToken are ends of steps, and LastWork that of its last step.
	FirstToken, LastToken, LastWork int64
	// Released is when the engine freed it, and Responded when the front end finished it.
	Released, Responded int64
	// FirstOutput is when the front end had its first token.
	FirstOutput int64
	// LastAnswer is the latest event.Answered.
	LastAnswer int64
}

// Counts holds a request's numbers. Those that are not known are event.Unknown.
type Counts struct {
	InputTokens, CachedTokens int64
	// Tokens counts the output by its steps. Speculation can add up to ExtraTokens.
	Tokens, ExtraTokens int64
	// ReportedTokens and MinTokens are the source's own counts of the output.
	ReportedTokens, MinTokens int64
	Steps, Preemptions        int64
	// CostToOthers is the nanoseconds that it added to other requests, summed over them.
	CostToOthers    int64
	OmittedSubspans int64
	// QueueCostToOthers is the part of CostToOthers that they spent waiting.
	QueueCostToOthers int64
	// SlowedSteps counts the slow steps that began as it joined, if they ended as it left.
	SlowedSteps int64
}

// Ending says how far a request is from going out.
type Ending struct {
	// Final is whether Released is known to be its end, and not a preemption.
	Final bool
	// Superseded is whether a later request has taken its id.
	Superseded bool
	// Deadline is when it is next considered for closing, or zero.
	Deadline int64
	// Outcome is the source's own word until it closes, and then stays empty only if the files cannot tell.
	Outcome string
}

// Missed says what the recording missed of a request.
type Missed struct {
	// Anything makes the request partial.
	Anything bool
	// Steps means that counts over its steps would be wrong.
	Steps bool
	// LastSteps is whether it may have run on after the last step that was recorded.
	LastSteps bool
	// LastStepTimes is whether the last step in its totals had no result.
	LastStepTimes bool
	// Response is whether the front end's answer is missing.
	Response bool
	// FirstOutput is whether the row that gives Timeline.FirstOutput may have been lost.
	FirstOutput bool
	// Waits is whether the time between its recorded steps may hold other steps or preemptions.
	Waits bool
	// Answer is whether an event.Answered may have been lost since its last one.
	Answer bool
	// WaitsOfOthers is whether it may have kept others waiting, and the rows that would show that are missing.
	WaitsOfOthers bool
}

// StepsCounted reports whether Steps and Preemptions are complete.
func (r *Request) StepsCounted() bool { return !r.Missed.Steps && !r.Missed.LastSteps }

// OutputTokens returns the least and the most that it generated, or event.Unknown.
func (r *Request) OutputTokens() (least, most int64) {
	switch {
	case r.ReportedTokens != event.Unknown:
		return r.ReportedTokens, r.ReportedTokens
	case r.traits.MemberCounts == event.Lookups:
		return event.Unknown, event.Unknown // No row shows speculation, so its steps do not count its tokens.
	case r.Missed.LastSteps, r.Tokens == event.Unknown && r.progress.Drafted:
		return event.Unknown, event.Unknown
	case r.Tokens == event.Unknown:
		return r.MinTokens, r.MinTokens
	case r.progress.Drafted && r.MinTokens != event.Unknown:
		// An asynchronous scheduler counts drafts that are yet to be rejected.
		return r.MinTokens, r.MinTokens + r.ExtraTokens
	}
	return r.Tokens, r.Tokens + r.ExtraTokens
}

// tokensBySource returns the least output that the source's own counts allow, or event.Unknown.
func (r *Request) tokensBySource() int64 { return max(r.MinTokens, r.ReportedTokens) }

func (r *Request) ended() bool { return r.Released != 0 || r.Responded != 0 }

// endedBy reports whether it had ended by a time.
func (r *Request) endedBy(at int64) bool {
	return (r.Released != 0 && r.Released <= at) || (r.Responded != 0 && r.Responded <= at)
}

// waiting reports whether it has yet to run, or was put back in the queue.
func (r *Request) waiting() bool { return r.Steps == 0 || r.progress.PreemptedAt != 0 }

func (r *Request) see(at int64) { r.LastSeen = max(r.LastSeen, at) }

func (r *Request) missSteps() { r.Missed.Anything, r.Missed.Steps = true, true }

func (r *Request) missLastSteps() { r.Missed.Anything, r.Missed.LastSteps = true, true }

func (r *Request) ref() steps.RequestRef {
	return steps.RequestRef{Serial: r.Serial, ID: r.ID, Ref: r.Ref}
}

// attribute returns the value of one of a request's attributes, or zero.
func attribute[T any](r *Request, key string) (value T) {
	for _, a := range r.Attributes {
		if a.Key == key {
			value, _ = a.Value.(T)
		}
	}
	return value
}
