package requests

import (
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
	// Repeated is whether its arrival has been reported for the second time.
	Repeated bool
	// Choices lists the requests that have been made of it.
	Choices []string
}

func (c *call) trace(source ids.Source) pcommon.TraceID {
	if ids.IsGlobal(c.ID) {
		return source.GlobalTrace(c.ID)
	}
	return source.LocalTrace(c.ID, c.Host, c.Began)
}

// Arrive notes that the front end received a request.
func (t *Tracker) Arrive(e *event.Event) {
	t.SeenArrival = true
	waiting := t.Arrivals[e.Name]
	if n := len(waiting); n > 0 && !waiting[n-1].Repeated && e.End-waiting[n-1].Arrival < concurrentWithin {
		waiting[n-1].Repeated = true
		return
	}
	c := &call{ID: e.Name, Host: e.Process.Host, Arrival: e.Start, Began: e.Start, InputTokens: count(e, event.InputTokens)}
	if e.Details != nil {
		c.ResponseID = e.Details.ResponseID
	}
	t.Arrivals[e.Name] = append(waiting, c)
	t.arrivals++
}

// callOf returns the call that a request first met at a time belongs to.
func (t *Tracker) callOf(id string, details *event.Details, host string, at int64) *call {
	if details == nil {
		details = &event.Details{}
	}
	if c := t.claim(id, false); c != nil {
		return c
	}
	c := t.Families[details.Family]
	if c == nil || slices.Contains(c.Choices, id) {
		c = t.claimOrigin(details.Origins)
	}
	if c == nil {
		c = &call{ID: id, Host: host, Began: at, InputTokens: event.Unknown}
		if n := len(details.Origins); n > 0 {
			// Without its random suffix the id is the same on every instance.
			if c.ID = details.Origins[n-1]; !ids.IsGlobal(c.ID) {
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
