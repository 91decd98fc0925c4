package requests

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// concurrentWithin is how close two arrivals of one id must be to count as
// concurrent. An older one was rejected before it reached the engine.
const concurrentWithin = int64(time.Second)

// calls holds the clients' calls of which requests are still to be made.
type calls struct {
	// arrivals holds those that no scheduler has queued, by the front end's id, oldest first.
	arrivals     map[string][]*call
	arrivalCount int
	// withChoices holds the recent ones that ask for several choices, by their call id.
	withChoices map[string]*call
	// callsBySerial holds both kinds.
	callsBySerial  map[uint64]*call
	lastCallSerial uint64
}

func newCalls() calls {
	return calls{arrivals: map[string][]*call{}, withChoices: map[string]*call{}, callsBySerial: map[uint64]*call{}}
}

// call is one call of a client.
type call struct {
	callFacts
	attributes []event.Attribute
	measured   measure.Values
}

type callFacts struct {
	// Serial is zero unless the tracker holds the call.
	Serial         uint64
	ID, ResponseID string
	Host           string
	// Arrival is zero if the front end did not record it, and Began its first event.
	Arrival, Began    int64
	InputTokens       int64
	Side, TraceParent string
	// Outcome is set if the front end ended it before the engine queued it.
	Outcome string
	// Reported is when its arrival was reported, and Repeated whether that has happened again since.
	Reported int64
	Repeated bool
	// CallID is set once a choice has been made of it, and Choices lists those requests.
	CallID  string
	Choices []string
	// Tentative is whether it is no request unless the engine queues it.
	Tentative bool
	// SharedID is set if the front end reports the requests of one call as several arrivals.
	SharedID string
}

// trace returns the call's trace, and the caller's span in it or zero.
func (c *call) trace(source ids.Source) (pcommon.TraceID, uint64) {
	// A moved recording does not belong in the caller's trace.
	if c.TraceParent != "" && source.Shift == 0 {
		if caller, ok := ids.ParseTraceParent(c.TraceParent); ok {
			return caller.Trace, caller.Span
		}
	}
	if c.SharedID != "" {
		return source.GlobalTrace(c.SharedID), 0
	}
	if c.Side != "" || ids.IsGlobal(c.ID) {
		return source.GlobalTrace(c.ID), 0
	}
	return source.LocalTrace(c.ID, c.Host, c.Began), 0
}

func (c *call) note(e *event.Event) {
	c.Side = cmp.Or(c.Side, e.Process.Side)
	c.InputTokens = max(c.InputTokens, e.Count(measure.InputTokens))
	if d := e.Details; d != nil {
		c.ResponseID = cmp.Or(d.ResponseID, c.ResponseID)
		c.Side = cmp.Or(d.Side, c.Side)
		c.TraceParent = cmp.Or(c.TraceParent, d.TraceParent)
		c.Outcome = cmp.Or(c.Outcome, d.Outcome)
	}
}

// Arrive notes that the front end received a request.
func (t *Tracker) Arrive(e *event.Event) {
	t.SeenArrival = true
	c := t.lastArrival(e.Name)
	if c != nil && e.Process.Traits.RepeatsArrivals && !c.Repeated && e.End-c.Reported < concurrentWithin {
		c.Repeated = true
		c.Arrival = min(c.Arrival, cmp.Or(e.Start, e.End))
	} else {
		c = &call{callFacts: callFacts{ID: e.Name, Host: e.Process.Host, InputTokens: event.Unknown}}
		c.Arrival, c.Reported = cmp.Or(e.Start, e.End), e.End
		t.holdCall(c)
		t.addArrival(c)
	}
	c.Began = c.Arrival
	c.note(e)
	c.measured.Absorb(measure.OfRequest, e.Values)
	if e.Details == nil {
		return
	}
	c.SharedID = e.Details.CallID
	if e.Details.Attributes != nil {
		c.attributes = e.Details.Attributes
	}
}

func (t *Tracker) addArrival(c *call) {
	t.arrivals[c.ID] = append(t.arrivals[c.ID], c)
	t.arrivalCount++
}

// lastArrival returns the latest call with an id that no scheduler has queued, or nil.
func (t *Tracker) lastArrival(id string) *call {
	waiting := t.arrivals[id]
	if len(waiting) == 0 {
		return nil
	}
	return t.changingCall(waiting[len(waiting)-1])
}

// callOf returns the call that a request belongs to, given the first event seen of it.
func (t *Tracker) callOf(id string, e *event.Event) *call {
	c := t.claim(id, false)
	if c == nil {
		c = t.callUnderOtherID(id, e)
	}
	c.note(e)
	return c
}

// callUnderOtherID is for a request that did not arrive under the scheduler's id.
// It makes up a call if none was recorded.
func (t *Tracker) callUnderOtherID(id string, e *event.Event) *call {
	parsed := cmp.Or(e.Details, &event.Details{}).RequestID
	if c := t.withChoices[parsed.CallID]; c != nil && !slices.Contains(c.Choices, id) {
		c.Choices = append(c.Choices, id)
		return t.changingCall(c)
	}
	c := t.claimAny(parsed.FrontEndIDs)
	if c == nil {
		c = &call{callFacts: callFacts{ID: unrecordedCallID(id, parsed.FrontEndIDs, e), Host: e.Process.Host}}
		c.Began, c.InputTokens = cmp.Or(e.Start, e.End), event.Unknown
	}
	if parsed.CallID != "" {
		if earlier := t.withChoices[parsed.CallID]; earlier != nil {
			t.dropCall(earlier)
		}
		c.CallID, c.Choices = parsed.CallID, []string{id}
		t.holdCall(c)
		t.withChoices[c.CallID] = c
	}
	return c
}

// unrecordedCallID returns the id from which the trace of a call without an arrival is made.
func unrecordedCallID(id string, frontEndIDs []string, e *event.Event) string {
	if len(frontEndIDs) == 0 {
		return id
	}
	// Without its random suffix the id is the same on every instance.
	if shortest := frontEndIDs[len(frontEndIDs)-1]; ids.IsGlobal(shortest) || e.Process.Side != "" {
		return shortest
	}
	return frontEndIDs[0]
}

func (t *Tracker) claimAny(frontEndIDs []string) *call {
	for i, id := range frontEndIDs {
		// Only an engine that makes ids of its own can run two calls with one id at once.
		if c := t.claim(id, i > 0); c != nil {
			return c
		}
	}
	return nil
}

// claim takes the latest arrival of an id, or the first of several concurrent ones.
func (t *Tracker) claim(id string, concurrent bool) *call {
	waiting := t.arrivals[id]
	if len(waiting) == 0 {
		return nil
	}
	at := len(waiting) - 1
	latest := waiting[at].Arrival
	for concurrent && at > 0 && latest-waiting[at-1].Arrival < concurrentWithin {
		at--
	}
	return t.takeArrival(id, at)
}

func (t *Tracker) takeArrival(id string, at int) *call {
	c := t.arrivals[id][at]
	t.arrivals[id] = slices.Delete(t.arrivals[id], at, at+1)
	if len(t.arrivals[id]) == 0 {
		delete(t.arrivals, id)
	}
	t.arrivalCount--
	t.dropCall(c)
	return c
}

func (t *Tracker) holdCall(c *call) {
	t.lastCallSerial++
	c.Serial = t.lastCallSerial
	t.callsBySerial[c.Serial] = t.changingCall(c)
}

func (t *Tracker) dropCall(c *call) {
	delete(t.callsBySerial, t.changingCall(c).Serial)
	c.Serial = 0
}
