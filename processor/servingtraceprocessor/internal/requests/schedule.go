package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Schedule adds a step's members to it and fills in its shape. The engine was
// idle for so long before. It reports whether earlier steps were not recorded.
func (t *Tracker) Schedule(e *event.Event, engine int, step *steps.Step, idle int64) (gap bool) {
	continued, jumped := false, false
	t.members = t.members[:0]
	for m := range e.Members.All() {
		r := t.find(m.ID, e, engine)
		sequel := r.sequelTo(m, step, idle)
		continued, jumped = continued || sequel == follows, jumped || sequel == jumps
		t.members = append(t.members, member{m, r, sequel})
	}
	// One member that jumps while another goes on says nothing of the engine.
	if gap = jumped && !continued; gap {
		t.MarkGap(engine)
	}
	step.Members = make([]uint64, 0, len(t.members))
	for _, m := range t.members {
		r := m.request
		if began := step.Began(); began != 0 {
			r.Began = min(r.Began, began)
		}
		afterGap := m.sequel == jumps || m.sequel == unknown || (m.sequel == plausible && r.Gaps.Tail)
		switch {
		case afterGap:
			r.missSteps()
			r.Progress.Recomputing, r.Progress.PreemptedAt = r.Progress.Admitted != 0, 0
		case r.Steps == 0:
			r.Scheduled, r.CachedTokens = step.ScheduleStart, m.Computed
			r.Gaps.Partial = r.Gaps.Partial || r.Scheduled == 0
		}
		r.revive()
		r.join(step, r.list(m.Member, step, afterGap))
	}
	if swapped, _ := step.Load.Get(event.Swapped); swapped > 0 && !t.SeenPreemption && !t.HiddenPreemptions {
		t.HiddenPreemptions = true
		t.unseen++
	}
	clear(t.members)
	return gap
}

type member struct {
	event.Member
	request *Request
	sequel  sequel
}

func (r *Request) join(step *steps.Step, l listing) {
	step.Members = append(step.Members, r.Serial)
	shape, context := &step.Shape, r.Progress.Position
	shape.Requests++
	shape.Tokens += l.Scheduled
	if r.Progress.Computed == event.Unknown {
		unknown := r.InputTokens == event.Unknown
		shape.ContextUnknown = shape.ContextUnknown || unknown || r.Gaps.Steps || r.Progress.Drafted
		shape.Stranger = shape.Stranger || (unknown && r.Steps == 1)
	}
	if !l.Prefill {
		shape.DecodeContext += context
		return
	}
	shape.PrefillRequests++
	shape.PrefillTokens += l.Scheduled
	shape.PrefillContext += context
	shape.PrefillAttention += l.Scheduled * (context - l.Scheduled/2)
	if len(step.Linked) < semconv.MaxLinks && !r.MayBeProbe {
		step.Linked = append(step.Linked, r.Ref)
	}
}

// NoteQueue is told at each scheduling pass whether its process has requests that do not run.
func (t *Tracker) NoteQueue(e *event.Event, backlog bool) {
	state := t.Queues[e.Process.PID]
	if backlog {
		state.Backlog = e.End
	} else {
		state.Empty = e.Start
	}
	t.Queues[e.Process.PID] = state
}

// queueState holds the last times at which a process's queue was not empty, and was.
type queueState struct{ Backlog, Empty int64 }

// waitedUntil returns how long a request is known to have been waiting, or zero.
// If the queue has been empty since it was last seen, it is not in it.
func (t *Tracker) waitedUntil(r *Request) int64 {
	if state := t.Queues[r.PID]; state.Empty <= r.Seen && (r.Queued != 0 || r.Steps > 0) {
		return state.Backlog
	}
	return 0
}
