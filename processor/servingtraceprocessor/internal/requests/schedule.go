package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// maxLinks is the most links that Jaeger and the OpenTelemetry SDKs keep on a span.
const maxLinks = 128

// Schedule adds a step's members to it and fills in its shape. It reports
// whether the members show that steps before this one were not recorded.
func (t *Tracker) Schedule(e *event.Event, engine int, step *steps.Step, idle int64) (gap bool) {
	continued, jumped := false, false
	for m := range e.Members.All() {
		r := t.find(m.ID, e, engine)
		switch {
		case r.Steps == 0:
			jumped = !r.scheduleFirst(m, step) || jumped
		case r.continues(m, idle):
			continued = true
		default:
			jumped = true
			r.missSteps()
			r.Progress.Recomputing, r.Progress.PreemptedAt = r.Progress.Admitted, 0
		}
		r.revive()
		t.addMember(step, r, r.list(m, step))
	}
	t.noteBacklog(step, e.End)
	// One member that jumps while another goes on says nothing of the engine.
	if gap = jumped && !continued; gap {
		t.MarkGap(engine)
		for _, serial := range step.Members {
			t.Open[serial].Gaps.Tail = false
		}
	}
	return gap
}

// scheduleFirst handles the first step seen of a request, and reports whether
// it really is its first. The turn alone cannot tell: it runs on when a client
// uses an id again.
func (r *Request) scheduleFirst(m event.Member, step *steps.Step) bool {
	r.Began = min(r.Began, step.Began())
	fresh := m.Turn <= 0 || (r.Progress.Admitted && r.Queued != 0 && !r.Gaps.Tail)
	if m.Work != event.Counted {
		// Every chunk has turn 0, and so has the first step after a transfer.
		fresh = m.Turn == 0 && (r.Progress.Admitted || r.Ready != 0 || (r.Queued != 0 && !r.Gaps.Tail))
	}
	if !fresh || r.Preemptions > 0 {
		r.missSteps()
		r.Progress.Recomputing = r.Progress.Admitted
		return r.Progress.Admitted
	}
	r.Scheduled, r.CachedTokens = step.ScheduleStart, m.Computed
	if r.Scheduled == 0 {
		r.Gaps.Partial = true
	}
	return true
}

func (t *Tracker) addMember(step *steps.Step, r *Request, l listing) {
	step.Members = append(step.Members, r.Serial)
	step.Shape.Requests++
	step.Shape.Tokens += l.Scheduled
	if l.Prefill {
		step.Shape.PrefillRequests++
		step.Shape.PrefillTokens += l.Scheduled
		if len(step.Prefilled) < maxLinks && !r.MayBeProbe {
			step.Prefilled = append(step.Prefilled, r.Ref)
		}
	}
}

// noteBacklog keeps requests from timing out while the engine may be busy with others.
func (t *Tracker) noteBacklog(step *steps.Step, now int64) {
	waiting, known := step.Load.Get(event.Waiting)
	running, _ := step.Load.Get(event.Running)
	swapped, _ := step.Load.Get(event.Swapped)
	if !known || waiting+swapped > 0 || int64(running) > step.Shape.Requests {
		t.Backlog = now
	}
}

// Settle gives a closed step's times to its members.
func (t *Tracker) Settle(step *steps.Step) {
	for _, serial := range step.Members {
		if r := t.Open[serial]; r != nil {
			r.settle(step)
		}
	}
}
