package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Queue notes that a request entered a scheduler's queue.
func (t *Tracker) Queue(e *event.Event) {
	t.SeenQueueing = true
	r := t.begin(e.Name, e)
	r.Queued = e.End
	if e.Process.Traits.UnmarkedEnds {
		r.traits = e.Process.Traits // It can end before any step lists it.
	}
	t.enterQueue(r, e.End)
	if arrival := e.Earlier(measure.SinceArrival); arrival != 0 && r.Arrival == 0 && !t.SeenArrival {
		r.Arrival, r.Began, r.NoFrontEnd = arrival, arrival, true
	}
}

// Dispatch notes that a coordinator sent a request on.
func (t *Tracker) Dispatch(e *event.Event) {
	dispatch := *e
	dispatch.Details = &event.Details{Side: semconv.Dispatch}
	if e.Details != nil {
		dispatch.Details.Attributes = e.Details.Attributes
	}
	t.begin(e.Name, &dispatch)
}

// Note adds details to a request, or to its arrival if it has not been queued yet.
func (t *Tracker) Note(e *event.Event) {
	if c := t.lastArrival(e.Name); c != nil {
		c.note(e)
		c.measured.Absorb(measure.OfRequest, e.Values)
		return
	}
	r := t.withID(e.Name)
	if r == nil {
		return
	}
	r.Measured.Absorb(measure.OfRequest, e.Values)
	r.FirstOutput = cmp.Or(r.FirstOutput, e.Earlier(measure.SinceFirstOutput))
	if context := e.Count(measure.RecomputedContext); context != event.Unknown {
		r.progress.Context = context
	}
	switch details := cmp.Or(e.Details, &event.Details{}); {
	case details.Outcome != "":
		r.Outcome = details.Outcome // The front end knows better than the engine why it ended.
		r.Attributes = append(r.Attributes, details.Attributes...)
	case !r.ended():
		r.see(e.End)
		r.Side = cmp.Or(details.Side, r.Side)
	}
}

// MakeReady notes that a request needs no prefill here.
func (t *Tracker) MakeReady(e *event.Event) {
	r := t.withID(e.Name)
	if r == nil || r.ended() {
		r = t.begin(e.Name, e)
	} else {
		r.Measured.Absorb(measure.OfRequest, e.Values)
	}
	if r.Steps == 0 {
		r.Ready = e.End
		if e.Start < e.End {
			r.Admitted = cmp.Or(r.Admitted, e.Start)
		}
		r.see(e.End)
	}
}

// Admit notes that requests left the queue.
func (t *Tracker) Admit(e *event.Event, scheduler int) {
	for m := range e.Members.All() {
		r := t.listed(m.ID, e, scheduler)
		if last := r.lastEntry(); last != nil && r.progress.PreemptedAt == 0 {
			// No row said that it was put back in the queue.
			r.preempt(max(r.Released, last.Began))
		}
		if r.Steps == 0 {
			r.Measured.Absorb(measure.OfRequest, e.Values)
		}
		r.progress.Admitted = e.End
		r.Admitted = cmp.Or(r.Admitted, e.End)
	}
}

// Preempt notes that requests were put back in the queue. It may be reported twice.
func (t *Tracker) Preempt(e *event.Event, scheduler int) {
	t.SeenPreemption, t.UnrecordedPreemptions = true, false
	for m := range e.Members.All() {
		if r := t.listed(m.ID, e, scheduler); r.progress.PreemptedAt == 0 {
			r.preempt(e.End)
			t.enterQueue(r, e.End)
		}
	}
}

func (r *Request) preempt(at int64) {
	r.Preemptions++
	r.progress.PreemptedAt, r.progress.Recomputing = at, true
	r.revive()
}

// revive takes back a release that was not the request's end after all.
func (r *Request) revive() {
	if r.Responded == 0 && !r.Final {
		r.Released, r.Deadline = 0, 0
	}
}

// process names a process: pods have the same pids.
type process struct {
	host string
	pid  int64
}

// queueState holds the last times at which a process's queue was not empty, and was.
type queueState struct{ Backlog, Empty int64 }

// NoteQueue is told at each scheduling pass whether its process has requests that do not run.
func (t *Tracker) NoteQueue(e *event.Event, backlog bool) {
	key := process{e.Process.Host, e.Process.PID}
	state := t.queues[key]
	if backlog {
		state.Backlog = e.End
	} else {
		state.Empty = e.Start
	}
	t.queues[key] = state
}

// waitedUntil returns the last time at which a request is known to have been waiting, or zero.
// If the queue has been empty since it was last seen, it is not in it.
func (t *Tracker) waitedUntil(r *Request) int64 {
	if state := t.queues[process{r.Host, r.PID}]; state.Empty <= r.LastSeen && (r.Queued != 0 || r.Steps > 0) {
		return state.Backlog
	}
	return 0
}
