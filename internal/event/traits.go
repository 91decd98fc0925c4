package event

import "time"

// Traits says how a source records. Its reader declares them, so that the
// processor need not guess them from the events.
type Traits struct {
	StepEnd      StepEnd
	MemberCounts MemberCounts
	// ShortestPause is the least time for which recording can be off with nothing to mark it.
	// It is zero for a source that never pauses, or that marks each pause with a Gap.
	ShortestPause time.Duration
	// RepeatsArrivals is whether each request's Arrived can come twice.
	RepeatsArrivals bool
	// MaxListedIDLength is the length to which the scheduler's lists cut an id, or zero.
	MaxListedIDLength int
	// RecordsYields is whether a step gave one token to each member that no Yielded lists.
	RecordsYields bool
	// UnmarkedEnds is whether nothing marks a request's last response, and only a step that decodes, and whose pass is
	// recorded, is sure to give an Ended. Each step that decodes then lists all the requests that run.
	UnmarkedEnds bool
	// Requeues is whether a preemption is a further Queued, and each Queued is followed by the queue's length before it.
	Requeues bool
	// RanksRepeat is whether each tensor-parallel rank runs a copy of the scheduler, and records all of its events.
	RanksRepeat bool
}

// Known reports whether this version has rules for the source.
func (t Traits) Known() bool {
	return t.StepEnd < stepEndCount && t.MemberCounts < memberCountsCount
}

// MayHavePaused reports whether recording may have been off during a silence of so many nanoseconds.
func (t Traits) MayHavePaused(silence int64) bool {
	return t.ShortestPause > 0 && silence >= int64(t.ShortestPause)
}

// StepEnd says which event shows that a step has its result.
type StepEnd uint8

// The values travel between collectors and are stored: add new ones at the end.
const (
	// EndsWithCall means that a step ends with its Executed.
	EndsWithCall StepEnd = iota
	// EndsWithCallOrSampling is the same, unless the workers sample after that call
	// has returned. The call is then only a launch, and the step ends with the sampling.
	EndsWithCallOrSampling
	// EndsOnWorkers means that the scheduler records only HandedOver. A step ends with
	// the workers' last stage or, without their files, with Replied.
	EndsOnWorkers
	// EndsWithCollection means that HandedOver only launches a step, which ends with its Collected.
	EndsWithCollection

	stepEndCount
)

// MemberCounts says what the member list of a step holds besides ids.
type MemberCounts uint8

// The values travel between collectors and are stored: add new ones at the end.
const (
	// NoCounts means that members have their Work, and perhaps Scheduled.
	NoCounts MemberCounts = iota
	// Positions means that members have Scheduled, Prompt, Computed and StepIndex.
	Positions
	// OutputLengths means that members have their Work, Scheduled and OutputLength.
	OutputLengths
	// Lookups means that members have the Work of their whole batch, which is Chunk if any of them prefills.
	// Those that do have had a LookedUp since their last step. They leave the queue at the end of the pass.
	Lookups

	memberCountsCount
)
