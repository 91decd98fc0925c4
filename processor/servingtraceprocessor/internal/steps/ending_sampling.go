package steps

import "github.com/servingtrace/servingtrace/internal/event"

// launchRatio is how many times longer than its call the wait after a step must be for the call to be only a launch.
const launchRatio = 3

// endsWithCallOrSampling is for an engine that, from some version on, samples in a call of
// its own. That call waits for the device, and the executor's call is then only a launch.
// No row names the version, so the steps' own order of events decides.
type endsWithCallOrSampling struct{}

func (endsWithCallOrSampling) finished(s *Scheduler, step *Step) int64 {
	firstStepWithWorkers := s.LastEnd == 0 && len(step.runs) > 0
	if step.Sampled == 0 && (s.WorkersSample || firstStepWithWorkers) {
		return 0
	}
	return step.Returned
}

func (endsWithCallOrSampling) provisional(*Scheduler) bool { return false }

// learn counts votes, since a slow rank can also sample after the call. A step without its
// scheduling pass cannot vote for sampling after the call: the other ranks' sampling may be missing too.
func (endsWithCallOrSampling) learn(s *Scheduler, step *Step) {
	switch run := s.outputRun(step); {
	case step.Returned == 0:
	case run == nil:
		s.learnFromWait(step)
	case run.sampleStart < step.Returned:
		s.SamplingAfterCall--
	case step.ScheduleEnd != 0 || step.OnlyCalls:
		s.SamplingAfterCall++
	}
}

// learnFromWait votes where no sampling is recorded. A next step that decodes was ready
// to run, so a wait for it that dwarfs the call was spent on the model.
func (s *Scheduler) learnFromWait(step *Step) {
	if s.WorkersSample || len(s.open) == 0 || step.Overlapped {
		return
	}
	next := s.open[0]
	wait := next.Began() - step.Returned
	switch {
	case wait <= launchRatio*(step.Returned-step.HandOver):
		s.SamplingAfterCall--
	case next.Shape.PrefillRequests < next.Shape.Requests && !s.Process.Traits.MayHavePaused(wait):
		s.SamplingAfterCall++
	}
}

func (endsWithCallOrSampling) result(s *Scheduler, step *Step) int64 {
	callIsLaunch := s.SamplingAfterCall > 0
	switch run := s.outputRun(step); {
	case step.Returned == 0 || !callIsLaunch:
		return step.Returned
	case run == nil:
		return 0
	case run.sampleStart < step.Returned:
		return step.Returned
	default:
		return run.done
	}
}

// mayOutlastCall reports whether a scheduler's first step may still be computing its logits.
func (s *Scheduler) mayOutlastCall(step *Step) bool {
	isFirst := s.LastEnd == 0 && !s.LastEndUnknown && !s.RecordsReleases
	return isFirst && step.Sampled == 0 && s.Process.Traits.StepEnd == event.EndsWithCallOrSampling
}

// standsForSampling reports whether a stage is all that shows of a sampling call. vLLM's
// Model Runner V2 records neither its forward pass nor its sampler, but the logits between them.
func (s *Scheduler) standsForSampling(stage Stage) bool {
	last := len(s.open) - 1
	if stage.Role != event.After || last < 0 || s.Process.Traits.StepEnd != event.EndsWithCallOrSampling {
		return false
	}
	step := s.open[last]
	return step.Returned != 0 && step.Returned <= stage.Start && step.runOf(stage.Worker) == nil
}
