package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Tracker holds the open requests of one instance.
//
// Whatever may change a request gets it from withID or withSerial, which bring it up to date and note that it
// must be saved. To only read how far requests have come, get them from upToDate.
type Tracker struct {
	open map[uint64]*Request
	// byID holds the latest request with each id.
	byID map[string]*Request
	calls
	// closing lists the requests that have ended, soonest deadline first.
	closing []closing
	// blame and rosters hold what is kept of each scheduler's recent steps, by its id.
	blame   map[int]*schedulerBlame
	rosters map[int]*roster
	// queues holds what is known of each scheduling process's queue.
	queues  map[process]queueState
	ledgers map[process]*queueLedger
	// outputThreads holds the threads on which the engine hands out results.
	outputThreads map[int64]bool
	history
	changes

	env Environment
	// These are reused from step to step.
	members                            []member
	listing, settling, takers, running []*Request
	groupShares                        groupShares
}

// history is what a tracker remembers of the requests before.
type history struct {
	LastSerial uint64
	// SeenArrival is whether a front end records arrivals at all.
	SeenArrival bool
	// LastOutput is when the front end last recorded output, or zero.
	LastOutput int64
	// LastOutputLoss is when a row of output may have been lost.
	LastOutputLoss int64
	// SeenPreemption is whether any row has told of one.
	SeenPreemption bool
	// UnrecordedPreemptions is whether requests were swapped out, although no row told of a preemption.
	UnrecordedPreemptions bool
	// SeenResponse is whether the front end records responses at all, and SeenQueueing whether the engine records its queue.
	SeenResponse, SeenQueueing bool
	// LastGap is when a source last said that it had lost events.
	LastGap int64
	// LastResult is the end of the latest step of a source with event.Traits.UnmarkedEnds.
	LastResult int64
	// SeenAnnouncement is whether any call has named several requests.
	SeenAnnouncement bool
}

// Environment is what a tracker needs of its instance.
type Environment struct {
	IDs     ids.Source
	Watcher Watcher
	// MaxStalls is how many stalls a request keeps as spans.
	MaxStalls int
	// Emit is given each request that closes, but for the engine's own probes.
	Emit func(*Request)
	// UnseenWork counts the requests that showed work of which no row tells.
	UnseenWork *int64
}

// Watcher hears of every request, also of one that was restored or is not emitted.
type Watcher interface {
	// Opened may give the request another trace and parent.
	Opened(*Request)
	Closed(*Request)
}

// NewTracker returns a tracker without requests.
func NewTracker(env Environment) *Tracker {
	return &Tracker{
		open:          map[uint64]*Request{},
		byID:          map[string]*Request{},
		calls:         newCalls(),
		blame:         map[int]*schedulerBlame{},
		rosters:       map[int]*roster{},
		queues:        map[process]queueState{},
		ledgers:       map[process]*queueLedger{},
		groupShares:   groupShares{shares: map[string]float64{}},
		outputThreads: map[int64]bool{},
		changes:       newChanges(),
		env:           env,
	}
}

// Count returns the number of open requests, with those that no scheduler has queued yet.
func (t *Tracker) Count() int { return len(t.open) + t.arrivalCount }

// HasWorkFor reports whether a request that has not ended is with a scheduler, or in its process's queue.
func (t *Tracker) HasWorkFor(scheduler int, pid int64) bool {
	for _, r := range t.open {
		if !r.ended() && (r.Scheduler == scheduler || r.Scheduler == event.Unknown && r.PID == pid) {
			return true
		}
	}
	return false
}

func (t *Tracker) withID(id string) *Request { return t.changing(t.byID[id]) }

// withMemberID is withID without the cost of making a string.
func (t *Tracker) withMemberID(id []byte) *Request { return t.changing(t.byID[string(id)]) }

func (t *Tracker) withSerial(serial uint64) *Request { return t.changing(t.open[serial]) }

// create opens a request of a call. Nothing finds it by its id yet.
func (t *Tracker) create(id string, c *call, host string) *Request {
	t.LastSerial++
	trace, parent := c.trace(t.env.IDs)
	r := &Request{
		Identity: Identity{
			Serial: t.LastSerial, ID: id, ResponseID: c.ResponseID, Host: host, Side: c.Side,
			Ref: t.env.IDs.Request(trace, id, host, c.Began), ParentSpan: parent, Scheduler: event.Unknown,
			MadeByFrontEnd: c.Tentative && c.Arrival == 0,
		},
		Timeline: Timeline{Began: c.Began, LastSeen: c.Began, Arrival: c.Arrival},
		Counts: Counts{
			InputTokens: c.InputTokens, CachedTokens: event.Unknown,
			ReportedTokens: event.Unknown, MinTokens: event.Unknown,
		},
		Ending:     Ending{Outcome: c.Outcome},
		Attributes: slices.Clone(c.attributes),
		Measured:   slices.Clone(c.measured),
		maxStalls:  t.env.MaxStalls,
	}
	t.open[r.Serial] = t.changing(r)
	t.env.Watcher.Opened(r)
	return r
}

// begin opens a request at the first event that a scheduler recorded of it.
func (t *Tracker) begin(id string, e *event.Event) *Request {
	if earlier := t.withID(id); earlier != nil && !earlier.ended() {
		// An engine runs one request under an id at a time, so this one's end was missed.
		earlier.missLastSteps()
		t.closeAt(earlier, e.End)
	}
	r := t.create(id, t.callOf(id, e), e.Process.Host)
	r.LastSeen, r.PID = e.End, e.Process.PID
	if r.Arrival == 0 {
		r.Began = cmp.Or(e.Start, e.End)
	}
	if e.Details != nil {
		r.ExpectsArrival = e.Details.ViaFrontEnd
		r.MayBeProbe = e.Details.MayBeProbe && r.Arrival == 0
		r.Attributes = append(r.Attributes, e.Details.Attributes...)
	}
	r.Measured.Absorb(measure.OfRequest, e.Values)
	t.index(r)
	return r
}

// index makes a request the one that its id finds.
func (t *Tracker) index(r *Request) {
	if earlier := t.withID(r.ID); earlier != nil {
		earlier.Superseded = true
	}
	t.byID[r.ID] = r
}

// listed returns the request that a scheduler lists. It opens one whose beginning was missed.
func (t *Tracker) listed(id []byte, e *event.Event, scheduler int) *Request {
	r := t.withMemberID(id)
	// Once engine and front end are both done with a request, only a step that was
	// in flight can still name it. Anything else is of a new request with its id.
	done := r != nil && r.Responded != 0 && r.Released != 0 && !r.Final
	if r == nil || (done && e.Kind != event.Executed) {
		r = t.begin(string(id), e)
		r.Missed.Anything = true
	}
	r.Scheduler = scheduler
	r.see(e.End)
	return r
}

// SchedulerOf returns the id of the scheduler that has run a request, or event.Unknown.
func (t *Tracker) SchedulerOf(id string) int {
	if r := t.byID[id]; r != nil && r.Steps > 0 {
		return r.Scheduler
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

// InUse returns the schedulers and the hosts that open requests refer to.
func (t *Tracker) InUse() (schedulers map[int]bool, hosts map[string]bool) {
	schedulers, hosts = map[int]bool{}, map[string]bool{}
	for _, r := range t.open {
		schedulers[r.Scheduler], hosts[r.Host] = true, true
	}
	for _, c := range t.callsBySerial {
		hosts[c.Host] = true
	}
	return schedulers, hosts
}

// ForgetScheduler drops what is kept of a scheduler that has gone.
func (t *Tracker) ForgetScheduler(id int) {
	delete(t.blame, id)
	delete(t.rosters, id)
}

// ForgetProcess drops what is kept of a process whose schedulers have all gone.
func (t *Tracker) ForgetProcess(p *event.Process) {
	delete(t.queues, process{p.Host, p.PID})
	delete(t.ledgers, process{p.Host, p.PID})
}

// ForgetTimes is called with no request open, when the clock has stepped.
func (t *Tracker) ForgetTimes() {
	t.LastOutput = min(t.LastOutput, 1) // It still says whether a front end records output.
	t.LastOutputLoss = 0
	clear(t.ledgers)
}

// MarkLate marks the requests of an event that came after later ones were applied.
func (t *Tracker) MarkLate(e *event.Event) {
	if e.Kind == event.Stage {
		return
	}
	if r := t.withID(e.Name); r != nil {
		r.Missed.Anything = true
	}
	for m := range e.Members.All() {
		if r := t.withMemberID(m.ID); r != nil {
			r.Missed.Anything = true
		}
	}
}

// MarkGap notes that the recording missed a stretch of one scheduler's events, or
// of all if scheduler is event.Unknown.
func (t *Tracker) MarkGap(scheduler int) {
	for _, r := range t.open {
		concerned := scheduler == event.Unknown || r.Scheduler == scheduler || r.Steps == 0
		accountedFor := r.Final || (r.Released != 0 && r.Responded != 0 && r.MinTokens != event.Unknown)
		if concerned && !accountedFor && !r.Missed.LastSteps {
			t.changing(r).missLastSteps()
			t.leaveQueue(r) // It may have left unseen.
		}
	}
}
