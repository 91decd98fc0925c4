package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// maxSkew is how far another host's clock may be off for its stages to find their steps.
const maxSkew = int64(300 * time.Millisecond)

// remoteWorker holds the stages of a worker on another host, in the order of
// their end. Its clock cannot place them, so they are paired with the steps by
// order and members when those settle.
type remoteWorker struct {
	worker Worker
	stages []remoteStage
}

type remoteStage struct {
	Stage
	// firstID is one of a forward pass's requests, or empty.
	firstID string
	// requests is their number, or zero.
	requests int64
}

func (s *Scheduler) addRemote(e *event.Event) {
	if e.Role == event.Report {
		return
	}
	stage := remoteStage{Stage: stageOf(e), firstID: string(e.Members.First().ID)}
	stage.requests = max(e.Count(measure.BatchRequests), 0)
	at := slices.IndexFunc(s.remote, func(w remoteWorker) bool { return w.worker == stage.Worker })
	if at < 0 {
		at = len(s.remote)
		s.remote = append(s.remote, remoteWorker{worker: stage.Worker})
	}
	w := &s.remote[at]
	w.stages = append(makeRoom(w.stages, s.env), stage)
}

// claimRemote gives a settled step each remote worker's oldest run that has its
// members, and lets go of that worker's older stages.
func (s *Scheduler) claimRemote(step *Step) {
	for i := range s.remote {
		w := &s.remote[i]
		forward := slices.IndexFunc(w.stages, func(stage remoteStage) bool { return s.isForwardOf(step, stage) })
		if forward < 0 {
			continue
		}
		from, to := w.runAround(forward)
		for _, stage := range w.stages[from:to] {
			step.attach(stage.Stage)
		}
		*s.env.UnmatchedStages += int64(from)
		w.stages = slices.Delete(w.stages, 0, to)
	}
}

func (s *Scheduler) isForwardOf(step *Step, stage remoteStage) bool {
	switch {
	case !stage.Role.IsForward():
		return false
	case stage.Start <= step.Began()-maxSkew || stage.End >= step.LastEvent+maxSkew:
		return false
	case stage.requests != 0 && stage.requests != step.Shape.Requests:
		return false
	}
	return stage.firstID == "" || slices.Contains(step.Members, s.env.SerialOf(stage.firstID))
}

// runAround returns the range of stages that lead up to a forward pass, lie in it, or follow it.
func (w *remoteWorker) runAround(forward int) (from, to int) {
	pass := w.stages[forward]
	for from = forward; from > 0; from-- {
		if stage := w.stages[from-1]; stage.Role != event.Before && stage.Start < pass.Start {
			break
		}
	}
	for to = forward + 1; to < len(w.stages); to++ {
		stage := w.stages[to]
		beginsNextRun := stage.Role.IsForward() || stage.Role == event.Before
		if beginsNextRun || (stage.Role == event.Anywhere && stage.Start > pass.Start) {
			break
		}
	}
	return from, to
}
