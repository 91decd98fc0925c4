package steps

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// maxSkew is how far another host's clock may be off for its stages to find their steps.
const maxSkew = int64(300 * time.Millisecond)

// remoteWorker holds the stages of a worker on another host, in the order of
// their end. Its clock cannot place them, so they are paired with the steps by
// order and members when those settle.
type remoteWorker struct {
	Worker Worker
	Stages []remoteStage
}

type remoteStage struct {
	Stage
	// Lead is one of a forward pass's requests, and Requests their number or zero.
	Lead     string
	Requests int64
}

func (s remoteStage) isForward() bool { return s.Role == event.Forward || s.Role == event.ForwardAhead }

func (g *Engine) addRemote(stage Stage, e *event.Event) (outside int) {
	at := slices.IndexFunc(g.Remote, func(w remoteWorker) bool { return w.Worker == stage.Worker })
	if at < 0 {
		at, g.Remote = len(g.Remote), append(g.Remote, remoteWorker{Worker: stage.Worker})
	}
	w := &g.Remote[at]
	if len(w.Stages) >= maxLoose {
		outside = maxLoose / 2
		w.Stages = slices.Delete(w.Stages, 0, outside)
	}
	requests, _ := e.Figures.Get(event.Running)
	w.Stages = append(w.Stages, remoteStage{stage, string(e.Members.First().ID), int64(requests)})
	return outside
}

// ClaimRemote gives a settled step each remote worker's oldest run that has its
// members, and returns how many older stages lie in no step.
func (g *Engine) ClaimRemote(step *Step, holds func(id string) bool) (outside int) {
	for i := range g.Remote {
		w := &g.Remote[i]
		forward := slices.IndexFunc(w.Stages, func(s remoteStage) bool {
			sameMembers := (s.Requests == 0 || s.Requests == step.Shape.Requests) && (s.Lead == "" || holds(s.Lead))
			return s.isForward() && sameMembers && s.Start > step.Began()-maxSkew && s.End < step.Activity+maxSkew
		})
		if forward < 0 {
			continue
		}
		from, to := w.runAround(forward)
		for _, stage := range w.Stages[from:to] {
			step.attach(stage.Stage)
		}
		outside += from
		w.Stages = slices.Delete(w.Stages, 0, to)
	}
	return outside
}

// runAround returns the range of stages that lead up to a forward pass, lie in it, or follow it.
func (w *remoteWorker) runAround(forward int) (from, to int) {
	pass := w.Stages[forward]
	for from = forward; from > 0; from-- {
		if s := w.Stages[from-1]; s.Role != event.Before && s.Start < pass.Start {
			break
		}
	}
	for to = forward + 1; to < len(w.Stages); to++ {
		s := w.Stages[to]
		if s.isForward() || s.Role == event.Before || (s.Role == event.Anywhere && s.Start > pass.Start) {
			break
		}
	}
	return from, to
}
