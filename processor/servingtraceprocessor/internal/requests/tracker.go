package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Tracker holds the open requests of one instance. Call Attach before use, and
// again after loading it.
type Tracker struct {
	Open       map[uint64]*Request
	LastSerial uint64
	// Arrivals holds the calls that no engine has queued, by the front end's id.
	Arrivals map[string][]*call
	// Families holds the recent calls with several choices.
	Families map[string]*call
	// Closing lists the requests that have ended, soonest deadline first.
	Closing []closing
	// Engines holds what is known of each scheduler, by its index.
	Engines []engineState
	// SeenArrival and SeenOutput are whether a front end records such events at all.
	SeenArrival, SeenOutput bool
	// LastLoss is when a response may have been lost.
	LastLoss int64

	source ids.Source
	emit   func(*Request)
	// byID holds the latest request with each id.
	byID     map[string]*Request
	arrivals int
}

type engineState struct {
	// Backlog is the last time at which it ran a step while others waited.
	Backlog int64
}

// Attach prepares the tracker. It hands each request that it closes to emit.
func (t *Tracker) Attach(source ids.Source, emit func(*Request)) {
	t.source, t.emit, t.byID, t.arrivals = source, emit, map[string]*Request{}, 0
	if t.Open == nil {
		t.Open = map[uint64]*Request{}
	}
	if t.Arrivals == nil {
		t.Arrivals = map[string][]*call{}
	}
	if t.Families == nil {
		t.Families = map[string]*call{}
	}
	for _, r := range t.Open {
		if other := t.byID[r.ID]; other == nil || other.Serial < r.Serial {
			t.byID[r.ID] = r
		}
	}
	for _, waiting := range t.Arrivals {
		t.arrivals += len(waiting)
	}
}

// Count returns the number of open requests.
func (t *Tracker) Count() int { return len(t.Open) + t.arrivals }

func (t *Tracker) create(id string, c *call, host string, engine int) *Request {
	t.LastSerial++
	r := &Request{
		Serial: t.LastSerial, ID: id, ResponseID: c.ResponseID, Host: host, Engine: engine,
		Ref:   t.source.Request(c.trace(t.source), id, host, c.Began),
		Began: c.Began, Seen: c.Began, Arrival: c.Arrival, InputTokens: c.InputTokens,
		CachedTokens: event.Unknown, ReportedTokens: event.Unknown, MinTokens: event.Unknown,
	}
	t.Open[r.Serial] = r
	return r
}

// Queue notes that a request entered an engine's queue.
func (t *Tracker) Queue(e *event.Event, engine int) {
	if earlier := t.byID[e.Name]; earlier != nil && !earlier.ended() {
		// An engine runs one request under an id at a time, so this one's end was missed.
		earlier.Gaps.Partial, earlier.Gaps.Tail = true, true
		t.arm(earlier, e.End)
	}
	r := t.create(e.Name, t.callOf(e.Name, e.Details, e.Process.Host, e.End), e.Process.Host, engine)
	if r.Arrival == 0 {
		r.Began = e.End
	}
	r.Queued, r.Seen, r.ExpectsArrival = e.End, e.End, e.Details != nil && e.Details.Served
	t.byID[r.ID] = r
}

// Admit notes that requests left the queue.
func (t *Tracker) Admit(e *event.Event, engine int) {
	for m := range e.Members.All() {
		r := t.find(m.ID, e, engine)
		if r.Steps > 0 && r.Progress.PreemptedAt == 0 {
			// Only the row that put it back in the queue is missing.
			r.preempt(max(r.Released, r.Seen))
		}
		r.Progress.Admitted = true
	}
}

// find returns the request with an id, which may be one whose beginning was missed.
func (t *Tracker) find(id []byte, e *event.Event, engine int) *Request {
	r := t.byID[string(id)]
	if r == nil || r.Responded != 0 && r.Released != 0 {
		began := e.Start
		if began == 0 {
			began = e.End
		}
		name := string(id)
		r = t.create(name, t.callOf(name, nil, e.Process.Host, began), e.Process.Host, engine)
		r.Gaps.Partial = true
		t.byID[name] = r
	}
	r.Seen = max(r.Seen, e.End)
	return r
}

// Preempt notes that requests were put back in the queue.
func (t *Tracker) Preempt(e *event.Event, engine int) {
	for m := range e.Members.All() {
		t.find(m.ID, e, engine).preempt(e.End)
	}
}

func (r *Request) preempt(at int64) {
	r.Preemptions++
	r.Progress.PreemptedAt, r.Progress.Recomputing = at, true
	if r.Released = 0; r.Responded == 0 {
		r.Deadline = 0
	}
}

// Release notes that the engine freed a request, and returns which of its
// queues lost one. It reports false for a request that it does not know.
func (t *Tracker) Release(e *event.Event) (left event.Figure, ok bool) {
	r := t.byID[e.Name]
	if r == nil || r.Released != 0 {
		return 0, false
	}
	r.Released, r.Seen = e.End, max(r.Seen, e.End)
	t.armEnded(r, e.End)
	if r.Steps == 0 || r.Progress.PreemptedAt != 0 {
		return event.Waiting, true
	}
	return event.Running, true
}

// Deliver notes that the front end got one step's output.
func (t *Tracker) Deliver(e *event.Event) {
	t.SeenOutput = true
	for m := range e.Members.All() {
		// Before its first step, the output is that of an earlier request with its id.
		if r := t.byID[string(m.ID)]; r != nil && r.Steps > 0 {
			r.Progress.Deliveries++
		}
	}
}

// Respond notes that the front end finished a request. It reports false for one
// of which nothing else was recorded.
func (t *Tracker) Respond(e *event.Event) bool {
	t.SeenOutput = true
	r := t.byID[e.Name]
	if r == nil || r.Responded != 0 {
		c := t.claim(e.Name, true)
		if c == nil {
			return false
		}
		r = t.create(e.Name, c, c.Host, event.Unknown)
		t.byID[r.ID] = r
	}
	r.Responded, r.Seen = e.End, max(r.Seen, e.End)
	r.ReportedTokens, r.MinTokens = count(e, event.OutputTokens), count(e, event.MinOutputTokens)
	if r.InputTokens == event.Unknown {
		r.InputTokens = count(e, event.InputTokens)
	}
	t.armEnded(r, e.End)
	return true
}

// MarkLate marks the requests of an event that came after later ones were applied.
func (t *Tracker) MarkLate(e *event.Event) {
	if r := t.byID[e.Name]; r != nil && e.Kind != event.Stage {
		r.Gaps.Partial = true
	}
	for m := range e.Members.All() {
		if r := t.byID[string(m.ID)]; r != nil {
			r.Gaps.Partial = true
		}
	}
}

// MarkGap notes that the recording missed a stretch of one engine's events, or
// of all if engine is event.Unknown.
func (t *Tracker) MarkGap(engine int) {
	for _, r := range t.Open {
		if (engine == event.Unknown || r.Engine == engine) && (r.Released == 0 || r.Responded == 0 || r.MinTokens == event.Unknown) {
			r.Gaps.Partial, r.Gaps.Tail = true, true
		}
	}
}
