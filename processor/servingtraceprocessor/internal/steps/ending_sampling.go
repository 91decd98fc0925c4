package steps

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
	case run == nil || step.Returned == 0:
	case run.sampleStart < step.Returned:
		s.SamplingAfterCall--
	case step.ScheduleEnd != 0:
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
