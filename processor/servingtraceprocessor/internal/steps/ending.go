package steps

import "github.com/servingtrace/servingtrace/internal/event"

// ending is one way in which a source shows that a step is over. Each has a file here.
type ending interface {
	// finished returns when an open step was seen to have its result, or zero if more is expected.
	finished(*Scheduler, *Step) int64
	// provisional reports whether the events of the next step can still show that finished was wrong.
	provisional(*Scheduler) bool
	// learn is given each step as it settles, before result.
	learn(*Scheduler, *Step)
	// result returns the end of a step's execute_model, or zero if it was not recorded.
	result(*Scheduler, *Step) int64
}

var endings = [...]ending{
	event.EndsWithCall:           endsWithCall{},
	event.EndsWithCallOrSampling: endsWithCallOrSampling{},
	event.EndsOnWorkers:          endsOnWorkers{},
	event.EndsWithCollection:     endsWithCollection{},
}

func (s *Scheduler) ending() ending { return endings[s.Process.Traits.StepEnd] }

func (s *Scheduler) finished(step *Step) int64 { return s.ending().finished(s, step) }

// outputRun returns the run whose tokens the scheduler waits for, or nil if none has
// sampled. Unless the worker is known, it is the one with the lowest pid.
func (s *Scheduler) outputRun(step *Step) (found *workerRun) {
	for i := range step.runs {
		switch run := &step.runs[i]; {
		case run.sampleStart == 0:
		case run.worker == s.reporter:
			return run
		case found == nil || run.worker.PID < found.worker.PID:
			found = run
		}
	}
	return found
}
