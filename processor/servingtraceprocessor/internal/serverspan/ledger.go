package serverspan

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

const (
	// maxClosed is how many ended requests are remembered. A server sends its spans every five seconds.
	maxClosed = 1 << 14
	// Most servers send none. Until one has come, only the last few are remembered, and those of the last seconds.
	fewClosed     = 1 << 8
	firstSpanWait = int64(10 * time.Second)
	// maxWaiting bounds the spans whose phases are yet to be decided.
	maxWaiting = 100_000
	// arrivalSkew is how long before the span's start a recording may stamp the arrival.
	arrivalSkew = int64(time.Second)
)

// Ledger pairs native spans with recorded requests, whichever comes first. It is
// not stored, and is safe for concurrent use.
type Ledger struct {
	// offline is whether every span comes before every request.
	offline bool

	mutex sync.Mutex
	// queue holds the undecided spans in order of coming, and waiting the unpaired ones by id.
	queue   []*span
	waiting map[string][]*span
	// recorded holds requests under each id that their span may have.
	recorded map[string][]*record
	open     map[uint64]*record
	closed   []*record
	// asked is whether any span has come.
	asked bool
	// horizon is the time up to which a recorded request may have been forgotten.
	horizon int64
	// late holds the pairs whose span went out without a link.
	late []pair
	// undecided counts the spans that got neither a link nor phases.
	undecided int64
}

type record struct {
	ref        ids.Ref
	names      []string
	began, end int64
	// native is the span that it is paired with, or zero.
	native ids.Ref
}

type pair struct {
	native  *span
	request ids.Ref
}

// NewLedger returns a ledger. An offline one makes each request a child of its span.
func NewLedger(offline bool) *Ledger {
	return &Ledger{offline: offline, waiting: map[string][]*span{}, recorded: map[string][]*record{}, open: map[uint64]*record{}}
}

// distance says how ill a request fits a span with its id. An id can recur, so times decide.
func (r *record) distance(s *span) (int64, bool) {
	fits := r.began >= s.start-arrivalSkew && r.began <= s.end && (r.end == 0 || r.end >= s.start)
	return max(r.began-s.start, s.start-r.began), fits
}

// Annotate returns traces with a link from each native span to its request, where
// that is known. It does not change traces.
func (l *Ledger) Annotate(traces ptrace.Traces) (annotated ptrace.Traces, found bool) {
	for range natives(traces) {
		found = true
		break
	}
	if !found {
		return traces, false
	}
	annotated = ptrace.NewTraces()
	traces.CopyTo(annotated)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.asked = true
	resources := map[pcommon.Resource]pcommon.Map{}
	for resource, native := range natives(annotated) {
		if _, known := resources[resource]; !known {
			resources[resource] = inherited(resource)
		}
		if request, paired := l.take(newSpan(native, resources[resource])); paired {
			render.Link(native, request)
		}
		native.Attributes().PutBool(semconv.NativeSeen, true)
	}
	return annotated, true
}

func (l *Ledger) take(s *span) (request ids.Ref, paired bool) {
	var best *record
	var least int64
	for _, r := range l.recorded[s.id] {
		if r.native == s.ref {
			return r.ref, true // The server sent it again.
		}
		if distance, fits := r.distance(s); fits && r.native == (ids.Ref{}) && (best == nil || distance < least) {
			best, least = r, distance
		}
	}
	switch {
	case best != nil:
		best.native = s.ref
		return best.ref, true
	case slices.ContainsFunc(l.waiting[s.id], func(other *span) bool { return other.ref == s.ref }):
	case !l.offline && len(l.queue) >= maxWaiting:
		l.undecided++
	default:
		l.queue, l.waiting[s.id] = append(l.queue, s), append(l.waiting[s.id], s)
	}
	return request, false
}

// Opened is told of a request before anything refers to it.
func (l *Ledger) Opened(request *requests.Request) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if request.Side == semconv.Dispatch || (l.offline && len(l.waiting) == 0) {
		return
	}
	r := &record{ref: request.Ref, began: request.Began, names: slices.Compact(append([]string{request.ID}, engine.VLLM.ParseID(request.ID).FrontEndIDs...))}
	// The halves of a disaggregated request stay in one trace, whatever their spans' are.
	if s := l.claim(r); s != nil && l.offline && (request.Side == "" || request.Ref.Trace == s.ref.Trace) {
		request.Ref.Trace, request.Caller = s.ref.Trace, s.ref.Span
	} else if s != nil {
		r.native, l.late = s.ref, append(l.late, pair{s, request.Ref})
	}
	if l.offline {
		return
	}
	l.open[r.ref.Span] = r
	for _, name := range r.names {
		l.recorded[name] = append(l.recorded[name], r)
	}
}

func (l *Ledger) claim(r *record) (best *span) {
	var least int64
	for _, name := range r.names {
		for _, s := range l.waiting[name] {
			if distance, fits := r.distance(s); fits && (best == nil || distance < least) {
				best, least = s, distance
			}
		}
	}
	if best != nil {
		best.paired = true
		remove(l.waiting, best.id, best)
	}
	return best
}

// Closed is told of a request's end.
func (l *Ledger) Closed(request *requests.Request) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r := l.open[request.Ref.Span]
	if r == nil {
		return
	}
	delete(l.open, request.Ref.Span)
	// What the recording missed of a request may lie after its last event.
	if request.Outcome != semconv.Unfinished {
		r.end = request.End()
	}
	for l.closed = append(l.closed, r); l.holdsTooMany(); {
		oldest := l.closed[0]
		l.closed[0], l.closed, l.horizon = nil, l.closed[1:], max(l.horizon, oldest.last())
		for _, name := range oldest.names {
			remove(l.recorded, name, oldest)
		}
	}
}

func (l *Ledger) holdsTooMany() bool {
	count := len(l.closed)
	return count > maxClosed || (!l.asked && count > fewClosed && l.closed[count-1].last()-l.closed[0].last() > firstSpanWait)
}

func (r *record) last() int64 { return cmp.Or(r.end, r.began) }

// Forget notes that requests up to a time were recorded and are not remembered.
func (l *Ledger) Forget(until int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.horizon = max(l.horizon, until)
}

func remove[T comparable](lists map[string][]T, key string, item T) {
	if lists[key] = slices.DeleteFunc(lists[key], func(other T) bool { return other == item }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}
