package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Queue notes that a request entered an engine's queue.
func (t *Tracker) Queue(e *event.Event) {
	t.begin(e.Name, e, event.Unknown).Queued = e.End
}

// Dispatch notes that a coordinator sent a request on.
func (t *Tracker) Dispatch(e *event.Event) {
	dispatch := *e
	dispatch.Details = &event.Details{Side: semconv.Dispatch, Attributes: cmp.Or(e.Details, &event.Details{}).Attributes}
	t.begin(e.Name, &dispatch, event.Unknown)
}

// Note adds details to a request, or to its arrival if it has not been queued yet.
func (t *Tracker) Note(e *event.Event) {
	if waiting := t.Arrivals[e.Name]; len(waiting) > 0 {
		waiting[len(waiting)-1].note(e)
	} else if r := t.byID[e.Name]; r != nil && e.Details != nil && e.Details.Outcome != "" {
		r.Outcome = e.Details.Outcome // The front end knows better than the engine why it ended.
	} else if r != nil && !r.ended() {
		r.Seen = max(r.Seen, e.End)
		r.Side = cmp.Or(cmp.Or(e.Details, &event.Details{}).Side, r.Side)
	}
}

// MakeReady notes that a request needs no prefill here.
func (t *Tracker) MakeReady(e *event.Event) {
	r := t.byID[e.Name]
	if r == nil || r.ended() {
		r = t.begin(e.Name, e, event.Unknown)
	}
	if r.Steps == 0 {
		r.Ready, r.Seen = e.End, max(r.Seen, e.End)
	}
}

// Admit notes that requests left the queue.
func (t *Tracker) Admit(e *event.Event, engine int) {
	for m := range e.Members.All() {
		r := t.find(m.ID, e, engine)
		if n := len(r.Recent); n > 0 && r.Progress.PreemptedAt == 0 {
			// No row said that it was put back in the queue.
			r.preempt(max(r.Released, r.Recent[n-1].Began))
		}
		r.Progress.Admitted, r.Admitted = e.End, cmp.Or(r.Admitted, e.End)
	}
}

// Preempt notes that requests were put back in the queue. It may be reported twice.
func (t *Tracker) Preempt(e *event.Event, engine int) {
	t.SeenPreemption, t.HiddenPreemptions = true, false
	for m := range e.Members.All() {
		if r := t.find(m.ID, e, engine); r.Progress.PreemptedAt == 0 {
			r.preempt(e.End)
		}
	}
}

func (r *Request) preempt(at int64) {
	r.Preemptions++
	r.Progress.PreemptedAt, r.Progress.Recomputing = at, true
	r.revive()
}

// revive takes back a release that was not the request's end after all.
func (r *Request) revive() {
	if r.Responded == 0 && !r.Final {
		r.Released, r.Deadline = 0, 0
	}
}
