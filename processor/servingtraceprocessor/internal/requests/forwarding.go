package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file is for a source that does not record exactly one arrival and one entry into the queue for each request.

// Announce notes the arrival of a call that names several requests.
func (t *Tracker) Announce(e *event.Event) {
	t.SeenArrival, t.SeenAnnouncement = true, true
	for m := range e.Members.All() {
		if c := t.lastArrival(string(m.ID)); c == nil || !c.Tentative || e.End-c.Began >= concurrentWithin {
			t.addTentative(string(m.ID), e).Arrival = e.End
		}
	}
}

// Forward notes that the front end sent requests to the engine.
func (t *Tracker) Forward(e *event.Event) {
	if !t.SeenAnnouncement {
		return // Only a call for several choices makes requests that have no arrival, and it is announced.
	}
	for m := range e.Members.All() {
		// The engine can queue a request before the front end is done sending it.
		if r := t.withMemberID(m.ID); r != nil && r.Queued >= e.Start {
			r.MadeByFrontEnd = r.Arrival == 0
		} else if t.lastArrival(string(m.ID)) == nil {
			t.addTentative(string(m.ID), e)
		}
	}
}

func (t *Tracker) addTentative(id string, e *event.Event) *call {
	c := &call{callFacts: callFacts{ID: id, Host: e.Process.Host, InputTokens: event.Unknown}}
	c.Began, c.Tentative = e.End, true
	t.holdCall(c)
	t.addArrival(c)
	return c
}

// current returns the request that an id still stands for, or nil if it has ended or the id has arrived again.
func (t *Tracker) current(id string) *Request {
	if r := t.byID[id]; r != nil && !r.Final && len(t.arrivals[id]) == 0 {
		return r
	}
	return nil
}

// ServerOf returns the process that queued or first listed a request, while that has not ended.
func (t *Tracker) ServerOf(id string) (process steps.Worker, served bool) {
	r := t.current(id)
	if r == nil || r.PID == 0 || r.ended() {
		return process, false
	}
	return steps.Worker{PID: r.PID, Host: r.Host}, true
}

// Requeue is told of each Queued of a source with event.Traits.Requeues, and of the step whose result
// the scheduler awaits, if any. It reports false if the request is a new one.
func (t *Tracker) Requeue(e *event.Event, scheduler int, awaited *steps.Step) bool {
	r := t.changing(t.current(e.Name))
	switch {
	case r == nil:
		// The client of a request whose end is unmarked can use its id again as soon as it has its answer.
		if earlier := t.withID(e.Name); earlier != nil && !earlier.ended() && earlier.LastAnswer != 0 {
			t.release(earlier, earlier.LastAnswer)
		}
		return false
	case r.Steps == 0:
		return r.Queued != 0 // Another rank has told of it.
	case r.Scheduler != scheduler || (r.ended() && r.answeredLast()):
		return false
	case r.progress.PreemptedAt != 0:
		return true
	}
	// The engine drops the token of a step that is in flight.
	if last := r.lastEntry(); awaited != nil && last.Step == awaited.Ref && last.Yield != 0 {
		last.Yield = 0
		r.progress.Yields--
	}
	t.SeenPreemption = true
	r.see(e.End)
	r.preempt(e.End)
	t.enterQueue(r, e.End)
	return true
}
