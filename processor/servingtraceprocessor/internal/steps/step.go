// Package steps puts each step together from a scheduler's events and its workers' stages.
//
// A step is open from its scheduling pass until it settles. It settles once its
// result is known and the slower workers have had time to report, or when it is given up.
package steps

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// maxStages bounds a step's trace: a few dozen ranks with a dozen stages each fit.
const maxStages = 1000

// Step is one pass of the model over a batch.
type Step struct {
	Ref ids.Ref
	Course
	Shape Shape
	// Members holds the serial numbers of the step's requests.
	Members []uint64
	// Linked lists the requests that the step prefills and, if it is slow, the others.
	Linked []ids.Ref
	// Load is the state of the queues and the cache after scheduling.
	Load measure.Values
	// Measured holds the numbers that its own events carried.
	Measured measure.Values
	// Profile names the longest kernels, if a profiler traced the step.
	Profile []event.Attribute
	Stages  []Stage
	runs    []workerRun

	// Start and End are those of execute_model. They, Overlap and Verdict are set when the step settles.
	Start, End int64
	Overlap    Overlap
	Verdict    Verdict
	// NextPass is when the next step took its members or, if none has, End. It is set as the step settles.
	NextPass int64
	// ThenIdle is whether its scheduler had no request left after it. It is set as the step settles.
	ThenIdle bool
}

// Course is what the events have said of an open step. Times that are not known are zero.
type Course struct {
	ScheduleStart, ScheduleEnd int64
	// HandOver is when the batch was given to the executor.
	HandOver int64
	// Returned is when the executor's call ended.
	Returned int64
	// HandedOver is whether its event.HandedOver has come.
	HandedOver bool
	// Replied is when the workers' answer came.
	Replied int64
	// Sampled is when the first worker had sampled.
	Sampled int64
	// Overlapped is whether it was handed over before the previous step had ended.
	Overlapped bool
	// NotBefore is when an unrecorded earlier step is known to have ended.
	NotBefore int64
	// PausedAt is when a silence grew long enough to be a pause in the recording.
	// What starts later may be of another step.
	PausedAt int64
	// LastEvent is the end of the last event that concerned it.
	LastEvent int64
	// FirstID and FirstProgress name its first member, by which the scheduling pass and the execution are paired.
	FirstID       string
	FirstProgress int64

	Rank          string
	OmittedStages int
	// OnlyCalls is whether its scheduler has recorded no pass that lists members.
	OnlyCalls bool
	// StartsWithWorker is whether a worker's first stage stands in for HandOver.
	StartsWithWorker bool
	// ListedWork is the work that the scheduler's lists give its first member.
	ListedWork event.Work
}

// Shape is the size of a batch.
type Shape struct {
	Requests, PrefillRequests int64
	// Tokens and PrefillTokens are event.Unknown unless each member's count is known.
	Tokens, PrefillTokens int64
	// The contexts are the sums of the members' lengths, as far as those are known.
	DecodeContext, PrefillContext int64
	// PrefillAttention counts the pairs of tokens that the prefills attend over.
	PrefillAttention int64
	// ContextUnknown is whether a member's length is not recorded.
	ContextUnknown bool
	// HasUnknownJoiner is whether such a member has just joined.
	HasUnknownJoiner bool
}

// RequestRef names a request to a step or to another request. Its zero value is nobody.
type RequestRef struct {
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

// workerRun is what one worker on the scheduler's host did of a step.
type workerRun struct {
	worker                   Worker
	thread                   int64
	forwardStart, forwardEnd int64
	// sampleStart is zero until it has sampled.
	sampleStart int64
	// done is the end of its last stage that is part of the result.
	done int64
}

// Began returns the earliest known moment of the step, or zero if only its end was recorded.
func (s *Step) Began() int64 { return cmp.Or(s.ScheduleStart, s.HandOver) }

// HasResult reports whether a settled step's execute_model is known. One that lacks it gets no trace.
func (s *Step) HasResult() bool { return s.End != 0 }

// dispatched returns the earliest time at which a worker can have begun on it.
func (s *Step) dispatched() int64 { return cmp.Or(s.ScheduleEnd, s.HandOver) }

// awaitsCall reports whether the executor's call for it is yet to be recorded.
func (s *Step) awaitsCall() bool { return s.Returned == 0 && !s.HandedOver }

func (s *Step) pausedBefore(at int64) bool { return s.PausedAt != 0 && at >= s.PausedAt }

// precedes reports whether a stage that starts at a time can be of this step.
func (s *Step) precedes(start int64) bool { return s.dispatched() <= start && !s.pausedBefore(start) }

func (s *Step) runOf(worker Worker) *workerRun {
	for i := range s.runs {
		if s.runs[i].worker == worker {
			return &s.runs[i]
		}
	}
	return nil
}

func (s *Step) attach(stage Stage) {
	s.LastEvent = max(s.LastEvent, stage.End)
	if len(s.Stages) < maxStages {
		s.Stages = append(s.Stages, stage)
	} else {
		s.OmittedStages++
	}
}
