package requests

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// concurrentWithin is how close two arrivals of one id must be to count as
// concurrent. An older one was rejected before it reached the engine.
const concurrentWithin = int64(time.Second)

// call is one call of a client, which the engine has not taken up yet or has
// split into several choices.
type call struct {
	ID, ResponseID string
	Host           string
	// Arrival is zero if the front end did not record it, and Began its first event.
	Arrival, Began int64
	InputTokens    int64
	// Reported is when its arrival was last reported.
	Reported          int64
	Side, TraceParent string
	Attributes        []event.Attribute
	// Outcome is set if the front end ended it before the engine queued it.
	Outcome string
	// Repeated is whether its arrival has been reported for the second time.
	Repeated bool
	// Choices lists the requests that have been made of it.
	Choices []string
}

// trace returns the call's trace, and the caller's span in it or zero.
func (c *call) trace(source ids.Source) (pcommon.TraceID, uint64) {
	// A moved recording does not belong in the caller's trace.
	if caller, ok := ids.ParseTraceParent(c.TraceParent); ok && source.Shift == 0 {
		return caller.Trace, caller.Span
	}
	if c.Side != "" || ids.IsGlobal(c.ID) {
		return source.GlobalTrace(c.ID), 0
	}
	return source.LocalTrace(c.ID, c.Host, c.Began), 0
}

func (c *call) note(e *event.Event) {
	c.Side = cmp.Or(c.Side, e.Process.Side)
	c.InputTokens = max(c.InputTokens, count(e, event.InputTokens))
	if d := e.Details; d != nil {
		c.ResponseID, c.Side, c.TraceParent = cmp.Or(d.ResponseID, c.ResponseID), cmp.Or(d.Side, c.Side), cmp.Or(c.TraceParent, d.TraceParent)
		c.Outcome = cmp.Or(c.Outcome, d.Outcome)
	}
}

// Arrive notes that the front end received a request.
func (t *Tracker) Arrive(e *event.Event) {
	t.SeenArrival = true
	waiting := t.Arrivals[e.Name]
	var c *call
	if n := len(waiting); n > 0 && !waiting[n-1].Repeated && e.End-waiting[n-1].Reported < concurrentWithin {
		c = waiting[n-1]
		c.Repeated, c.Arrival = true, min(c.Arrival, e.Start)
	} else {
		c = &call{ID: e.Name, Host: e.Process.Host, Arrival: e.Start, Reported: e.End, InputTokens: event.Unknown}
		t.Arrivals[e.Name] = append(waiting, c)
		t.arrivals++
	}
	c.Began = c.Arrival
	if c.note(e); e.Details != nil && e.Details.Attributes != nil {
		c.Attributes = e.Details.Attributes
	}
}

// callOf returns the call that a request belongs to, given the first event seen of it.
func (t *Tracker) callOf(id string, e *event.Event) *call {
	c := t.findCall(id, cmp.Or(e.Details, &event.Details{}), e)
	c.note(e)
	return c
}

func (t *Tracker) findCall(id string, details *event.Details, e *event.Event) *call {
	if c := t.claim(id, false); c != nil {
		return c
	}
	c := t.Families[details.Family]
	if c == nil || slices.Contains(c.Choices, id) {
		c = t.claimOrigin(details.Origins)
	}
	if c == nil {
		c = &call{ID: id, Host: e.Process.Host, Began: cmp.Or(e.Start, e.End), InputTokens: event.Unknown}
		if n := len(details.Origins); n > 0 {
			// Without its random suffix the id is the same on every instance.
			if c.ID = details.Origins[n-1]; !ids.IsGlobal(c.ID) && e.Process.Side == "" {
				c.ID = details.Origins[0]
			}
		}
	}
	if details.Family != "" {
		c.Choices = append(c.Choices, id)
		t.Families[details.Family] = c
	}
	return c
}

func (t *Tracker) claimOrigin(origins []string) *call {
	for i, origin := range origins {
		// Only an engine that makes ids of its own can run two calls with one id at once.
		if c := t.claim(origin, i > 0); c != nil {
			return c
		}
	}
	return nil
}

// claim takes the latest arrival of an id, or the first of several concurrent ones.
func (t *Tracker) claim(id string, concurrent bool) *call {
	waiting := t.Arrivals[id]
	if len(waiting) == 0 {
		return nil
	}
	at := len(waiting) - 1
	for concurrent && at > 0 && waiting[len(waiting)-1].Arrival-waiting[at-1].Arrival < concurrentWithin {
		at--
	}
	return t.takeArrival(id, at)
}

func (t *Tracker) takeArrival(id string, at int) *call {
	c := t.Arrivals[id][at]
	if t.Arrivals[id] = slices.Delete(t.Arrivals[id], at, at+1); len(t.Arrivals[id]) == 0 {
		delete(t.Arrivals, id)
	}
	t.arrivals--
	return c
}

func count(e *event.Event, figure event.Figure) int64 {
	if value, ok := e.Figures.Get(figure); ok {
		return int64(value)
	}
	return event.Unknown
}
