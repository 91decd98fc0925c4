package steps

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// maxUnplaced bounds the stages that wait for a step while the engine is idle.
const maxUnplaced = 4 * maxStages

// AddStage gives a stage to its step.
//
// Time alone cannot place a stage: a slow rank is still sampling when the next
// step begins, and with asynchronous scheduling a worker starts on a step before
// the scheduler has the last one's result. So each worker's forward passes are
// paired with the steps in order, and its other stages go with the forward pass
// that they lead up to or follow.
func (s *Scheduler) AddStage(e *event.Event) {
	if e.Process.Host != s.Process.Host {
		s.addRemote(e)
		return
	}
	s.hear(e)
	s.HasWorkers = s.HasWorkers || (e.Role != event.Anywhere && e.Role != event.Scheduling)
	s.RepliesEarly = s.RepliesEarly || e.Role == event.ForwardAhead
	if e.Role == event.Report {
		s.reporter = WorkerOf(e)
		s.endRunAtReport(e)
	} else if !s.hold(e) {
		s.placeStage(e)
	}
}

// WorkerOf returns the process that recorded a stage.
func WorkerOf(e *event.Event) Worker { return Worker{PID: e.Process.PID, Host: e.Process.Host} }

func stageOf(e *event.Event) Stage {
	stage := Stage{Name: e.Name, Role: e.Role, Start: e.Start, End: e.End, Worker: WorkerOf(e)}
	if e.Details != nil {
		stage.Attributes = e.Details.Attributes
	}
	return stage
}

func (s *Scheduler) placeStage(e *event.Event) {
	if s.holdForCall(e) {
		return
	}
	stage := stageOf(e)
	var step *Step
	switch e.Role {
	case event.Forward, event.ForwardAhead:
		step = s.beginRun(stage, e)
	case event.Sample, event.After:
		step = s.continueRun(stage, e.Thread)
	case event.Anywhere:
		step = s.stepWrappedBy(stage)
	default: // It waits for the forward pass that it leads up to.
	}
	if step == nil {
		s.unplaced = append(makeRoom(s.unplaced, s.env), stage)
		return
	}
	step.attach(stage)
	step.Rank = cmp.Or(step.Rank, e.Process.Rank)
	step.Measured.Absorb(measure.OfStep, e.Values)
}

// makeRoom lets go of the older half of the stages that wait, if there are too many.
func makeRoom[T any](waiting []T, env *Environment) []T {
	if len(waiting) < maxUnplaced {
		return waiting
	}
	*env.UnmatchedStages += maxUnplaced / 2
	return slices.Delete(waiting, 0, maxUnplaced/2)
}

// beginRun pairs a forward pass with the oldest step that it can belong to. The
// check of times keeps a warm-up pass or a dropped row from shifting later pairs.
func (s *Scheduler) beginRun(forward Stage, e *event.Event) *Step {
	member, named := s.memberNamedBy(e)
	for i, step := range s.open {
		if step.runOf(forward.Worker) != nil || !step.precedes(forward.Start) || s.overBy(i, forward.Start) {
			continue
		}
		if named && !slices.Contains(step.Members, member) {
			continue
		}
		run := workerRun{worker: forward.Worker, thread: e.Thread, forwardStart: forward.Start, forwardEnd: forward.End}
		step.runs = append(step.runs, run)
		s.claimLeading(step, &forward)
		return step
	}
	return nil
}

// memberNamedBy returns a request that the step of a forward pass must hold. It is needed
// where time cannot tell, because the next step is scheduled before the pass begins.
func (s *Scheduler) memberNamedBy(forward *event.Event) (serial uint64, named bool) {
	if forward.Role != event.ForwardAhead || forward.Members == nil {
		return 0, false
	}
	id := forward.Members.First().ID
	if limit := s.Process.Traits.MaxListedIDLength; limit > 0 && len(id) > limit {
		return 0, false // The scheduler knows it by a shorter id.
	}
	return s.env.SerialOf(string(id)), true
}

// claimLeading gives a step the unplaced stages that lead up to a worker's forward pass, or lie in it.
func (s *Scheduler) claimLeading(step *Step, forward *Stage) {
	// Every worker has stages here, so the others' are not copied.
	for i := 0; i < len(s.unplaced); i++ {
		stage := &s.unplaced[i]
		if stage.Worker != forward.Worker {
			continue
		}
		inside := stage.Role == event.Anywhere && stage.Start >= forward.Start
		leads := stage.Role == event.Before && stage.Start >= step.dispatched() && stage.End <= forward.Start
		if inside || leads {
			step.attach(*stage)
			s.unplaced = slices.Delete(s.unplaced, i, i+1)
			i--
		}
	}
}

// overBy reports whether the scheduler had the i-th open step's result by a time.
func (s *Scheduler) overBy(i int, at int64) bool {
	answered := s.open[i].Returned
	if s.RepliesEarly {
		i++ // The next step's answer carries this one's result.
	}
	if answered == 0 && i < len(s.open) {
		answered = s.open[i].Replied
	}
	return answered != 0 && answered < at
}

func (s *Scheduler) lastRun(worker Worker) (*Step, *workerRun) {
	for _, step := range slices.Backward(s.open) {
		if run := step.runOf(worker); run != nil {
			return step, run
		}
	}
	return nil, nil
}

// continueRun places a stage that follows a forward pass.
func (s *Scheduler) continueRun(stage Stage, thread int64) *Step {
	if s.standsForSampling(stage) {
		stage.Role = event.Sample
	}
	step, run := s.lastRun(stage.Worker)
	if run == nil || step.pausedBefore(stage.Start) || s.isOfLaterRun(stage, run) {
		step, run = s.runWithoutForward(stage, thread)
	}
	if run == nil || run.thread != thread {
		return nil
	}
	run.done = stage.End
	if stage.Role == event.Sample {
		run.sampleStart = stage.Start
		step.Sampled = cmp.Or(step.Sampled, stage.End)
		s.WorkersSample = true
	}
	return step
}

// isOfLaterRun reports whether a worker that has sampled samples again, or has since prepared another step.
func (s *Scheduler) isOfLaterRun(stage Stage, run *workerRun) bool {
	if run.sampleStart == 0 {
		return false
	}
	return stage.Role == event.Sample || slices.ContainsFunc(s.unplaced, func(other Stage) bool {
		return other.Worker == stage.Worker && other.Role == event.Before && other.Start >= run.done
	})
}

// runWithoutForward begins a run at its sampling, where its forward pass was not recorded.
func (s *Scheduler) runWithoutForward(stage Stage, thread int64) (*Step, *workerRun) {
	if stage.Role != event.Sample {
		return nil, nil
	}
	step := s.stepSampledBy(stage)
	if step == nil || s.followsUnplacedForward(stage) {
		s.noteUnrecordedStep(stage)
		return nil, nil
	}
	step.runs = append(step.runs, workerRun{worker: stage.Worker, thread: thread})
	return step, &step.runs[len(step.runs)-1]
}

// stepSampledBy returns the oldest step that still runs, or else the last that returned.
func (s *Scheduler) stepSampledBy(sampling Stage) (found *Step) {
	for i, step := range s.open {
		if step.runOf(sampling.Worker) != nil || !step.precedes(sampling.Start) {
			continue
		}
		found = step
		if step.Returned == 0 && !s.overBy(i, sampling.Start) {
			break
		}
	}
	return found
}

// followsUnplacedForward reports whether a worker that runs ahead is sampling for a
// forward pass that belongs to no recorded step.
func (s *Scheduler) followsUnplacedForward(sampling Stage) bool {
	return slices.ContainsFunc(s.unplaced, func(other Stage) bool {
		return other.Role == event.ForwardAhead && other.Worker == sampling.Worker && other.End > s.LastEnd
	})
}

// noteUnrecordedStep is told of sampling that belongs to no open step. The steps
// that were handed over meanwhile had to wait for it.
func (s *Scheduler) noteUnrecordedStep(sampling Stage) {
	if s.Process.Traits.StepEnd != event.EndsOnWorkers {
		return // The call of that step tells when it ended.
	}
	for _, step := range s.open {
		if len(step.runs) == 0 && step.dispatched() <= sampling.End {
			step.NotBefore = sampling.End
		}
	}
}

// stepWrappedBy returns the step whose forward pass lies within a stage, or nil.
func (s *Scheduler) stepWrappedBy(stage Stage) *Step {
	step, run := s.lastRun(stage.Worker)
	if run == nil || run.forwardStart < stage.Start || !step.precedes(stage.Start) {
		return nil
	}
	return step
}

// claimUnplaced gives a settled step the unplaced stages that lie within it, and lets go of older ones.
func (s *Scheduler) claimUnplaced(step *Step) {
	s.unplaced = slices.DeleteFunc(s.unplaced, func(stage Stage) bool {
		run := step.runOf(stage.Worker)
		// A worker with a forward pass in this step has had its stages placed by their roles.
		ofOtherRun := run != nil && run.forwardEnd != 0 && stage.Role != event.Anywhere
		switch {
		case stage.Start < step.Began():
			*s.env.UnmatchedStages++
		case stage.End <= step.End && !ofOtherRun:
			step.attach(stage)
		default:
			return false
		}
		return true
	})
}
