package steps

import (
	"errors"

	"github.com/servingtrace/servingtrace/internal/steptime"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// Snapshot returns the scheduler as it is stored. It is valid until the scheduler changes.
func (s *Scheduler) Snapshot() stored.Scheduler {
	return stored.Scheduler{
		ID:               s.ID,
		Process:          stored.NewProcess(s.Process),
		Thread:           s.Thread,
		Rank:             s.Rank,
		Open:             stored.Each(s.open, (*Step).snapshot),
		Load:             stored.NewValues(s.load),
		Unplaced:         stored.Each(s.unplaced, Stage.snapshot),
		Remote:           stored.Each(s.remote, remoteWorker.snapshot),
		SilenceAt:        s.silence.at,
		Held:             stored.NewEvents(s.silence.held),
		BeforeCall:       stored.NewEvents(s.beforeCall),
		Reporter:         stored.Worker(s.reporter),
		Baseline:         s.baseline.Snapshot(),
		StepTime:         s.stepTime.Snapshot(),
		SchedulerHistory: stored.SchedulerHistory(s.history),
		Observed:         stored.Observed(s.observed),
	}
}

// Restore returns the scheduler that was stored.
func Restore(saved *stored.Scheduler, env *Environment) (*Scheduler, error) {
	process, processErr := saved.Process.Restore()
	held, heldErr := saved.Held.Restore()
	beforeCall, beforeCallErr := saved.BeforeCall.Restore()
	stepTime, _ := steptime.Restore(saved.StepTime) // Another version's model is learned afresh.
	return &Scheduler{
		ID:       saved.ID,
		Process:  process,
		Thread:   saved.Thread,
		Rank:     saved.Rank,
		open:     stored.Each(saved.Open, restoreStep),
		load:     saved.Load.Restore(),
		unplaced: stored.Each(saved.Unplaced, restoreStage),
		remote:   stored.Each(saved.Remote, restoreRemoteWorker),
		silence:  silence{at: saved.SilenceAt, held: held},
		reporter: Worker(saved.Reporter),
		baseline: baseline.Restore(saved.Baseline),
		stepTime: stepTime,
		history:  history(saved.SchedulerHistory),
		observed: observed(saved.Observed),
		env:      env,

		beforeCall: beforeCall,
	}, errors.Join(processErr, heldErr, beforeCallErr)
}

func (s *Step) snapshot() stored.Step {
	return stored.Step{
		Ref:      s.Ref,
		Course:   stored.Course(s.Course),
		Shape:    stored.Shape(s.Shape),
		Members:  s.Members,
		Linked:   s.Linked,
		Load:     stored.NewValues(s.Load),
		Measured: stored.NewValues(s.Measured),
		Profile:  stored.NewAttributes(s.Profile),
		Stages:   stored.Each(s.Stages, Stage.snapshot),
		Runs:     stored.Each(s.runs, workerRun.snapshot),
	}
}

func restoreStep(saved stored.Step) *Step {
	return &Step{
		Ref:      saved.Ref,
		Course:   Course(saved.Course),
		Shape:    Shape(saved.Shape),
		Members:  saved.Members,
		Linked:   saved.Linked,
		Load:     saved.Load.Restore(),
		Measured: saved.Measured.Restore(),
		Profile:  saved.Profile.Restore(),
		Stages:   stored.Each(saved.Stages, restoreStage),
		runs:     stored.Each(saved.Runs, restoreRun),
	}
}

func (s Stage) snapshot() stored.Stage {
	return stored.Stage{
		Name: s.Name, Role: s.Role, Start: s.Start, End: s.End,
		Worker: stored.Worker(s.Worker), Attributes: stored.NewAttributes(s.Attributes),
	}
}

func restoreStage(saved stored.Stage) Stage {
	return Stage{
		Name: saved.Name, Role: saved.Role, Start: saved.Start, End: saved.End,
		Worker: Worker(saved.Worker), Attributes: saved.Attributes.Restore(),
	}
}

func (r workerRun) snapshot() stored.WorkerRun {
	return stored.WorkerRun{
		Worker: stored.Worker(r.worker), Thread: r.thread,
		ForwardStart: r.forwardStart, ForwardEnd: r.forwardEnd, SampleStart: r.sampleStart, Done: r.done,
	}
}

func restoreRun(saved stored.WorkerRun) workerRun {
	return workerRun{
		worker: Worker(saved.Worker), thread: saved.Thread,
		forwardStart: saved.ForwardStart, forwardEnd: saved.ForwardEnd, sampleStart: saved.SampleStart, done: saved.Done,
	}
}

func (w remoteWorker) snapshot() stored.RemoteWorker {
	stages := stored.Each(w.stages, func(s remoteStage) stored.RemoteStage {
		return stored.RemoteStage{Stage: s.snapshot(), FirstID: s.firstID, Requests: s.requests}
	})
	return stored.RemoteWorker{Worker: stored.Worker(w.worker), Stages: stages}
}

func restoreRemoteWorker(saved stored.RemoteWorker) remoteWorker {
	stages := stored.Each(saved.Stages, func(s stored.RemoteStage) remoteStage {
		return remoteStage{Stage: restoreStage(s.Stage), firstID: s.FirstID, requests: s.Requests}
	})
	return remoteWorker{worker: Worker(saved.Worker), stages: stages}
}
