// Package requests follows each request from its arrival to its end. Its types
// are stored: see store.Version before changing them.
package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// maxDetails leaves room for the request and its phases in a trace of 100 spans.
const maxDetails = 90

// Request is what is known of one request. Times that are not known are zero,
// and counts event.Unknown.
type Request struct {
	Serial         uint64
	Ref            ids.Ref
	ID, ResponseID string
	Host           string
	// PID is the process that queued it.
	PID int64
	// Engine is the index of the scheduler that serves it, or event.Unknown.
	Engine int
	// ExpectsArrival is whether its id shows that a front end received it.
	ExpectsArrival bool
	// MayBeProbe is whether it is the engine's own unless it proves otherwise.
	MayBeProbe bool
	// Side is its role in a disaggregated engine, or semconv.Dispatch on the coordinator.
	Side string
	// Caller is the span that it is a child of, or zero.
	Caller     uint64
	Attributes []event.Attribute

	// Began is its first event and Seen its last.
	Began, Seen int64
	Arrival     int64
	Queued      int64
	// Admitted is when it was first given KV cache, and Ready when that had been filled from another instance.
	Admitted, Ready int64
	// Scheduled is the start of the first pass that took it.
	Scheduled int64
	// FirstToken and LastToken are ends of steps, and LastWork that of its last step.
	FirstToken, LastToken, LastWork int64
	Released, Responded             int64
	// Final is whether Released is known to be its end, and not a preemption.
	Final bool

	InputTokens, CachedTokens int64
	// Tokens counts the output by its steps. Speculation can add up to ExtraTokens.
	Tokens, ExtraTokens int64
	// ReportedTokens and MinTokens are the front end's counts of the output.
	ReportedTokens, MinTokens int64
	Steps, Preemptions        int64

	Progress  progress
	Gaps      gaps
	Account   account
	TokenGaps TokenGaps
	// CostToOthers is the nanoseconds that it added to other requests, summed over them.
	CostToOthers int64
	// Recent holds its last few steps, which may yet prove to be surplus.
	Recent []listing
	// Details are the spans under its phases, and Omitted counts those left out.
	Details []Detail
	Omitted int64

	// Deadline is when it is next considered for closing, or zero.
	Deadline int64
	// Outcome is the source's own word until it closes, and then stays empty only if the files cannot tell.
	Outcome string

	place indexed
}

// gaps says what the recording missed of a request.
type gaps struct {
	// Partial is whether it missed anything.
	Partial bool
	// Steps is whether it missed steps, so that counts over them would be wrong.
	Steps bool
	// Tail is whether it may have missed the last ones.
	Tail bool
	// LastCut is whether the last step that was folded has no times.
	LastCut bool
	// Response is whether it missed the front end's answer.
	Response bool
}

// DetailKind says what a Detail shows.
type DetailKind uint8

// The kinds of Detail.
const (
	PrefillStep DetailKind = iota
	Preemption
	Stall
)

// Detail is a span under one of a request's phases.
type Detail struct {
	Kind       DetailKind
	Start, End int64
	Step       ids.Ref
	Tokens     int64
	// The rest is of a Stall: how many steps it holds, and by how much they were delayed.
	Cause        string
	Culprit      steps.Party
	Steps, Delay int64
}

// Partial reports whether the recording missed its beginning or a stretch of it.
func (r *Request) Partial() bool { return r.Gaps.Partial }

// Counted reports whether Steps and Preemptions are complete.
func (r *Request) Counted() bool { return !r.Gaps.Steps && !r.Gaps.Tail }

// OutputTokens returns the least and the most that it generated, or event.Unknown.
func (r *Request) OutputTokens() (least, most int64) {
	switch {
	case r.ReportedTokens != event.Unknown:
		return r.ReportedTokens, r.ReportedTokens
	case r.Gaps.Tail || r.Tokens == event.Unknown:
		if r.Progress.Drafted || r.Gaps.Tail {
			return event.Unknown, event.Unknown
		}
		return r.MinTokens, r.MinTokens
	case r.Progress.Drafted && r.MinTokens != event.Unknown:
		// An asynchronous scheduler counts drafts that are yet to be rejected.
		return r.MinTokens, r.MinTokens + r.ExtraTokens
	}
	return r.Tokens, r.Tokens + r.ExtraTokens
}

func (r *Request) ended() bool { return r.Released != 0 || r.Responded != 0 }

func (r *Request) missSteps() { r.Gaps.Partial, r.Gaps.Steps = true, true }

func (r *Request) missTail() { r.Gaps.Partial, r.Gaps.Tail = true, true }

// addDetail keeps the longest details.
func (r *Request) addDetail(detail Detail) {
	r.Details = append(r.Details, detail)
	if len(r.Details) <= maxDetails {
		return
	}
	shortest := 0
	for i, d := range r.Details {
		if d.End-d.Start < r.Details[shortest].End-r.Details[shortest].Start {
			shortest = i
		}
	}
	r.Details = slices.Delete(r.Details, shortest, shortest+1)
	r.Omitted++
}
