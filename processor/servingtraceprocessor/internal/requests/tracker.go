package requests

import (
	"cmp"
	"slices"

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
	// Engines holds what is kept for the blame, by the engine's index.
	Engines []engineBlame
	// Queues holds what is known of each scheduling process's queue.
	Queues map[int64]queueState
	// SeenArrival is whether a front end records arrivals at all.
	SeenArrival bool
	// LastOutput is when the front end last recorded output, or zero.
	LastOutput int64
	// OutputThreads holds the threads on which an engine hands out results.
	OutputThreads map[int64]bool
	// SeenPreemption is whether any row has told of one, and HiddenPreemptions whether requests were swapped out all the same.
	SeenPreemption, HiddenPreemptions bool
	// LastLoss is when a row of output may have been lost.
	LastLoss int64

	source  ids.Source
	emit    func(*Request)
	watcher Watcher
	index
	arrivals int
	unseen   int64
	// members and settling are reused from step to step.
	members  []member
	settling []*Request
}

// Watcher hears of every request, also of one that was loaded or is not emitted.
type Watcher interface {
	// Opened may give the request another trace and caller.
	Opened(*Request)
	Closed(*Request)
}

// Attach prepares the tracker. It hands each request that it closes to emit.
func (t *Tracker) Attach(source ids.Source, watcher Watcher, emit func(*Request)) {
	t.watcher = watcher
	t.source, t.emit, t.index, t.arrivals = source, emit, index{byID: map[string]*Request{}}, 0
	if t.Open == nil {
		t.Open = map[uint64]*Request{}
	}
	if t.Arrivals == nil {
		t.Arrivals = map[string][]*call{}
	}
	if t.Families == nil {
		t.Families = map[string]*call{}
	}
	if t.Queues == nil {
		t.Queues = map[int64]queueState{}
	}
	if t.OutputThreads == nil {
		t.OutputThreads = map[int64]bool{}
	}
	for _, r := range t.Open {
		watcher.Opened(r)
		if other := t.byID[r.ID]; other == nil || other.Serial < r.Serial {
			t.put(r)
		}
	}
	for _, waiting := range t.Arrivals {
		t.arrivals += len(waiting)
	}
}

// TakeUnseen returns how many requests, since the last call, showed work that no row tells of.
func (t *Tracker) TakeUnseen() (count int64) {
	count, t.unseen = t.unseen, 0
	return count
}

// Count returns the number of open requests.
func (t *Tracker) Count() int { return len(t.Open) + t.arrivals }

func (t *Tracker) create(id string, c *call, host string, engine int) *Request {
	t.LastSerial++
	trace, caller := c.trace(t.source)
	r := &Request{
		Serial: t.LastSerial, ID: id, ResponseID: c.ResponseID, Host: host, Engine: engine, Side: c.Side, Outcome: c.Outcome,
		Ref: t.source.Request(trace, id, host, c.Began), Caller: caller, Attributes: slices.Clone(c.Attributes),
		Began: c.Began, Seen: c.Began, Arrival: c.Arrival, InputTokens: c.InputTokens,
		CachedTokens: event.Unknown, ReportedTokens: event.Unknown, MinTokens: event.Unknown,
	}
	t.Open[r.Serial] = r
	t.watcher.Opened(r)
	return r
}

// begin opens a request at the first event that an engine recorded of it.
func (t *Tracker) begin(id string, e *event.Event, engine int) *Request {
	if earlier := t.byID[id]; earlier != nil && !earlier.ended() {
		// An engine runs one request under an id at a time, so this one's end was missed.
		earlier.missTail()
		t.arm(earlier, e.End)
	}
	r := t.create(id, t.callOf(id, e), e.Process.Host, engine)
	r.Seen, r.PID = e.End, e.Process.PID
	if r.Arrival == 0 {
		r.Began = cmp.Or(e.Start, e.End)
	}
	if e.Details != nil {
		r.ExpectsArrival, r.MayBeProbe = e.Details.Served, e.Details.MayBeProbe && r.Arrival == 0
		r.Attributes = append(r.Attributes, e.Details.Attributes...)
	}
	t.put(r)
	return r
}

// find returns the request with an id, which may be one whose beginning was missed.
func (t *Tracker) find(id []byte, e *event.Event, engine int) *Request {
	r := t.member(id)
	if r == nil || (r.Responded != 0 && r.Released != 0 && !r.Final && e.Kind != event.Executed) {
		r = t.begin(string(id), e, engine)
		r.Gaps.Partial = true
	}
	r.Engine, r.Seen = engine, max(r.Seen, e.End)
	return r
}

// EngineOf returns the index of the scheduler that runs a request, or event.Unknown.
func (t *Tracker) EngineOf(id string) int {
	if r := t.byID[id]; r != nil && r.Steps > 0 {
		return r.Engine
	}
	return event.Unknown
}

// SerialOf returns the serial number of a request, or zero.
func (t *Tracker) SerialOf(id string) uint64 {
	if r := t.byID[id]; r != nil {
		return r.Serial
	}
	return 0
}

// AwaitsFirstStep reports whether a request is known and has not run yet.
func (t *Tracker) AwaitsFirstStep(id string) bool {
	r := t.byID[id]
	return r != nil && r.Steps == 0
}

// MarkLate marks the requests of an event that came after later ones were applied.
func (t *Tracker) MarkLate(e *event.Event) {
	if r := t.byID[e.Name]; r != nil && e.Kind != event.Stage {
		r.Gaps.Partial = true
	}
	for m := range e.Members.All() {
		if r := t.byID[string(m.ID)]; r != nil && e.Kind != event.Stage {
			r.Gaps.Partial = true
		}
	}
}

// MarkGap notes that the recording missed a stretch of one engine's events, or
// of all if engine is event.Unknown.
func (t *Tracker) MarkGap(engine int) {
	for _, r := range t.Open {
		if (engine == event.Unknown || r.Engine == engine || r.Steps == 0) && !r.Final && (r.Released == 0 || r.Responded == 0 || r.MinTokens == event.Unknown) {
			r.missTail()
		}
	}
}
