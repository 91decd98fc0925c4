// Package steps puts an engine's steps together from the scheduler's events and
// its workers' stages. Its types are stored: see store.Version before changing them.
package steps

import (
	"cmp"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// ShortestHole is about the least time for which profiling can be switched off.
const ShortestHole = int64(900 * time.Millisecond)

// maxStages bounds a step's trace: a few dozen ranks with a dozen stages each fit.
const maxStages = 1000

// Step is one pass of the model over a batch. Times that are not known are zero.
type Step struct {
	Ref                        ids.Ref
	ScheduleStart, ScheduleEnd int64
	// HandOver is when the batch was given to the executor.
	HandOver int64
	// Returned is when the executor's call ended.
	Returned   int64
	HandedOver bool
	// Replied is when the workers' answer came, where the batch was merely handed over.
	Replied int64
	// Start and End are those of execute_model, and are set when the step settles.
	Start, End int64
	// Overlapped is whether it was handed over before the previous step had ended.
	Overlapped bool

	// Lead is the first member, by which the scheduling pass and the execution are paired.
	Lead     string
	LeadTurn int64
	Shape    Shape
	// Members holds the serial numbers of the step's requests.
	Members []uint64
	// Linked lists the requests that the step prefills and, if it is slow, the others.
	Linked  []ids.Ref
	Verdict Verdict
	Load    event.Figures
	Rank    string
	// Profile is what a profiler measured of it.
	Profile []event.Attribute

	Stages        []Stage
	OmittedStages int
	Runs          []Run
	// Sampled is when the first worker had sampled.
	Sampled int64
	// NotBefore is when an unrecorded earlier step is known to have ended.
	NotBefore int64
	// Interrupted is when a silence grew long enough to be a hole. What starts
	// later is not this step's.
	Interrupted int64
	// Activity is the end of the last event that concerned it.
	Activity int64
}

// Shape is the size of a batch.
type Shape struct {
	Requests, PrefillRequests int64
	Tokens, PrefillTokens     int64
	// The contexts are the sums of the members' lengths, as far as those are known.
	DecodeContext, PrefillContext int64
	// PrefillAttention counts the pairs of tokens that the prefills attend over.
	PrefillAttention int64
	// ContextUnknown is whether a member's length is not recorded.
	ContextUnknown bool
	// Stranger is whether such a member has just joined.
	Stranger bool
}

// Party names a request to another. Its zero value is nobody.
type Party struct {
	Serial uint64
	ID     string
	Ref    ids.Ref
}

// Worker names a process that runs the model.
type Worker struct {
	PID  int64
	Host string
}

// Stage is a span that a worker or the scheduler recorded.
type Stage struct {
	Name       string
	Role       event.Role
	Start, End int64
	Worker     Worker
	Attributes []event.Attribute
}

// Run is the share of a step of one worker on the scheduler's host.
type Run struct {
	Worker                   Worker
	Thread                   int64
	ForwardStart, ForwardEnd int64
	// SampleStart is zero until it has sampled.
	SampleStart int64
	// Done is the end of its last stage that is part of the result.
	Done int64
}

// Began returns the earliest known moment of the step, or zero if only its end was recorded.
func (s *Step) Began() int64 {
	if s.ScheduleStart != 0 {
		return s.ScheduleStart
	}
	return s.HandOver
}

// dispatched returns the earliest time at which a worker can have begun on it.
func (s *Step) dispatched() int64 { return cmp.Or(s.ScheduleEnd, s.HandOver) }

// Settled reports whether the step has a result. One that lacks it was cut off.
func (s *Step) Settled() bool { return s.End != 0 }

func (s *Step) run(worker Worker) *Run {
	for i := range s.Runs {
		if s.Runs[i].Worker == worker {
			return &s.Runs[i]
		}
	}
	return nil
}

func (s *Step) interruptedBefore(at int64) bool { return s.Interrupted != 0 && at >= s.Interrupted }

func (s *Step) attach(stage Stage) {
	s.Activity = max(s.Activity, stage.End)
	if len(s.Stages) < maxStages {
		s.Stages = append(s.Stages, stage)
	} else {
		s.OmittedStages++
	}
}
