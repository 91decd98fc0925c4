package steps

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/steptime"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Environment is what the schedulers of one instance share.
type Environment struct {
	IDs ids.Source
	// AwaitsRemote is whether workers on other hosts may exist.
	AwaitsRemote bool
	// SerialOf returns the serial number of an open request, or zero.
	SerialOf func(id string) uint64
	// UnmatchedStages counts the stages that lie in no step.
	UnmatchedStages *int64
}

// Scheduler is one scheduler of an engine, with its workers and its open steps.
type Scheduler struct {
	// ID tells it from the instance's other schedulers, past and present.
	ID      int
	Process event.Process
	// Thread is that of the scheduler, if its process can have several.
	Thread int64
	Rank   string

	// open holds the steps that have not settled, oldest first.
	open []*Step
	// load is the latest state of the queues and the cache.
	load measure.Values
	// unplaced holds the stages that no step has claimed yet.
	unplaced []Stage
	// beforeCall holds the workers' events that wait for their step's call to end.
	beforeCall []event.Event
	remote     []remoteWorker
	silence    silence
	history
	observed
	// reporter is the worker whose result the scheduler gets, if that is known.
	reporter Worker
	baseline baseline.Baseline
	stepTime steptime.Model

	env         *Environment
	spareStages []Stage
}

// history is what a scheduler remembers of the steps before.
type history struct {
	// LastEnd is the end of the last step that settled.
	LastEnd int64
	// LastEndUnknown is whether that step had no result.
	LastEndUnknown bool
	// LastHeavyEnd is the end of the last step that prefilled or was slow.
	LastHeavyEnd int64
	// LastHeard is the end of the latest event of any step or worker.
	LastHeard int64
	// LastEndUncertain is whether a launch may have hidden the end of the last step, and LastOverrun its NextLaunch.
	LastEndUncertain bool
	LastOverrun      int64
	// JustQueued is whether the next length of the queue lacks one request: see event.Traits.Requeues.
	JustQueued bool
}

// observed is what no trait can say, since it depends on the engine's version, on its
// settings, or on which files there are.
type observed struct {
	// HasWorkers is whether any worker's file is being read.
	HasWorkers bool
	// WorkersSample is whether the workers record their sampling.
	WorkersSample bool
	// SamplingAfterCall counts the steps that sampled after the executor's call, less those that sampled in it.
	SamplingAfterCall int64
	// RepliesEarly is whether the workers answer before they have the result.
	RepliesEarly bool
	// Pipelined is as in Overlap.
	Pipelined bool
	// RecordsPasses is whether any scheduling pass has listed its members.
	RecordsPasses bool
	// RecordsReleases is whether the engine was ever seen to free a request, and MissesReleases whether it must have.
	RecordsReleases, MissesReleases bool
	// ResultsInDoubt is whether each Collected may so far have been given to the step after its own.
	ResultsInDoubt bool
}

// NewScheduler returns the scheduler that wrote an event.
func NewScheduler(id int, e *event.Event, env *Environment) *Scheduler {
	return &Scheduler{ID: id, Process: *e.Process, Thread: e.Thread, env: env}
}

// Wrote reports whether an event is from this scheduler.
func (s *Scheduler) Wrote(e *event.Event) bool {
	return s.Process.PID == e.Process.PID && s.Thread == e.Thread && s.Process.Host == e.Process.Host
}

// HasOpenSteps reports whether there is a step to settle.
func (s *Scheduler) HasOpenSteps() bool { return len(s.open) > 0 }

// Schedule opens a step for a scheduling pass.
func (s *Scheduler) Schedule(e *event.Event) *Step {
	s.hear(e)
	s.RecordsPasses = true
	s.placeHeldForCall()
	step := s.newStep(e)
	step.HandOver = e.End
	if e.Start != 0 {
		step.ScheduleStart, step.ScheduleEnd = e.Start, e.End
	}
	step.Measured.Absorb(measure.OfStep, e.Values)
	s.open = append(s.open, step)
	return step
}

func (s *Scheduler) newStep(e *event.Event) *Step {
	first := e.Members.First()
	step := &Step{Ref: s.env.IDs.Step(s.Process.Host, s.Process.PID, e.End), Load: s.takeLoad()}
	step.FirstID, step.FirstProgress = string(first.ID), progressOf(first)
	if s.collects() {
		step.ListedWork = first.Work
		s.noteOverlap(step)
	}
	step.Rank = cmp.Or(s.Rank, e.Process.Rank)
	step.LastEvent, step.OnlyCalls = e.End, s.lacksPasses()
	step.Stages, s.spareStages = s.spareStages, nil
	return step
}

// progressOf returns whichever count of a member rises from step to step, or event.Unknown.
func progressOf(m event.Member) int64 { return max(m.StepIndex, m.OutputLength) }

// Execute notes that the executor's call for a batch has ended. It returns a new
// step if the batch's scheduling pass was not recorded.
func (s *Scheduler) Execute(e *event.Event) (opened *Step) {
	step, opened := s.stepOfCall(e)
	step.Returned = e.End
	// A call that ended on another thread has lost its start. The end of the pass stands in.
	step.Overlapped = e.Start == 0
	if opened != nil {
		s.completeFromCall(opened)
	}
	return opened
}

// HandOver is Execute for a call that only sends the batch to the workers.
func (s *Scheduler) HandOver(e *event.Event) (opened *Step) {
	step, opened := s.stepOfCall(e)
	step.HandedOver = true
	if opened != nil && s.collects() {
		s.completeFromCall(opened)
	}
	return opened
}

// stepOfCall finds the step by its members, or opens one.
func (s *Scheduler) stepOfCall(e *event.Event) (step, opened *Step) {
	s.hear(e)
	first := e.Members.First()
	at := slices.IndexFunc(s.open, func(step *Step) bool {
		return step.awaitsCall() && step.FirstProgress == progressOf(first) && step.FirstID == string(first.ID)
	})
	if s.collects() && at >= 0 {
		// A launch follows its pass at once, so an earlier step's has been lost.
		if at = len(s.open) - 1; !s.open[at].awaitsCall() {
			at = -1
		}
	}
	if at < 0 {
		opened = s.newStep(e)
		// It goes before the steps that were scheduled while it ran.
		at = len(s.open)
		for at > 0 && s.open[at-1].awaitsCall() && s.open[at-1].Began() > max(s.LastEnd, e.Start) {
			at--
		}
		s.open = slices.Insert(s.open, at, opened)
	}
	step = s.open[at]
	step.HandOver = max(step.HandOver, e.Start)
	step.LastEvent = max(step.LastEvent, e.End)
	step.Measured.Absorb(measure.OfStep, e.Values)
	return step, opened
}

// Return is Execute for an event that names its step by time. It reports false
// if that step's scheduling pass was not recorded.
func (s *Scheduler) Return(e *event.Event) bool {
	s.hear(e)
	for _, step := range s.open {
		if step.ScheduleEnd == e.Start && step.Returned == 0 {
			step.Returned, step.LastEvent = e.End, e.End
			step.Measured.Absorb(measure.OfStep, e.Values)
			return true
		}
	}
	// The steps that were handed over meanwhile had to wait for it.
	for _, step := range s.open {
		if step.Returned == 0 {
			step.NotBefore = e.End
		}
	}
	return false
}

// NoteGap is told that events were lost. A step in flight starts when the one before
// it ends. That end may be lost, so its start is unknown.
func (s *Scheduler) NoteGap() {
	for _, step := range s.open {
		if step.Returned == 0 {
			step.HandOver = 0
		}
	}
	s.ForgetLoad()
}
