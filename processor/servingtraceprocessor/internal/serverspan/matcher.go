// Package serverspan deals with the span that a server sends itself for each request, such as
// llm_request. It pairs each with the recorded request, or else derives the phases from it.
package serverspan

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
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
	// withoutIDSkew is how far from a request's arrival a span may start, if only that can pair them.
	withoutIDSkew = int64(250 * time.Millisecond)
)

// Matcher pairs server spans with recorded requests, whichever comes first. It is
// not stored, and is safe for concurrent use.
type Matcher struct {
	// spansFirst is whether every span comes before its request.
	spansFirst bool

	mutex sync.Mutex
	// queue holds the undecided spans in order of coming, and waiting the unpaired ones by id.
	queue   []*span
	waiting map[string][]*span
	// recorded holds requests under each id that their span may have.
	recorded map[string][]*recordedRequest
	open     map[uint64]*recordedRequest
	closed   []*recordedRequest
	// seenSpan is whether any span has come, and seenWithoutID whether one of them had no request id.
	seenSpan, seenWithoutID bool
	// pairedInQueue counts the spans in queue that need no settling.
	pairedInQueue int
	// forgottenUntil is the time up to which a recorded request may have been forgotten.
	forgottenUntil int64
	// latePairs holds the pairs whose span went out without a link.
	latePairs []pair
	// undecided counts the spans that got neither a link nor phases.
	undecided int64

	collator collator
	// latestPart is the latest end of a part. It is read without the mutex.
	latestPart atomic.Int64
}

type recordedRequest struct {
	ref ids.Ref
	// spanIDs lists the request ids that its span may have.
	spanIDs    []string
	began, end int64
	// span is the one that it is paired with, or zero.
	span ids.Ref
}

type pair struct {
	span    *span
	request ids.Ref
}

// NewMatcher returns a matcher. If each span comes before its request, it makes each request a child of its span.
func NewMatcher(spansFirst bool) *Matcher {
	return &Matcher{
		spansFirst: spansFirst,
		collator:   newCollator(),
		waiting:    map[string][]*span{},
		recorded:   map[string][]*recordedRequest{},
		open:       map[uint64]*recordedRequest{},
	}
}

// distance says how far a request's beginning is from that of a span with its id,
// and whether they can be one. An id can recur, so times decide.
func (r *recordedRequest) distance(s *span) (distance int64, fits bool) {
	fits = r.began >= s.start-event.ArrivalSkew && r.began <= s.end && (r.end == 0 || r.end >= s.start)
	distance = max(r.began-s.start, s.start-r.began)
	if s.id == "" {
		// Any span with the request's id is the better match.
		return math.MaxInt64/2 + distance, fits && distance <= withoutIDSkew
	}
	return distance, fits
}

func (r *recordedRequest) lastKnown() int64 { return cmp.Or(r.end, r.began) }

// Annotate returns traces with a link from each server span to its request, where
// that is known. It changes traces only if all spans come first, and they are not read-only.
func (m *Matcher) Annotate(traces ptrace.Traces) (annotated ptrace.Traces, found bool) {
	for range serverSpans(traces) {
		found = true
		break
	}
	if !found {
		return traces, false
	}
	if annotated = traces; !m.spansFirst || traces.IsReadOnly() {
		annotated = ptrace.NewTraces()
		traces.CopyTo(annotated)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.seenSpan = true
	resources := map[pcommon.Resource]pcommon.Map{}
	for resource, original := range serverSpans(annotated) {
		s := newSpan(original)
		if _, known := resources[resource]; !known {
			resources[resource] = inheritedResource(resource, s.engine)
		}
		s.resource = resources[resource]
		m.seenWithoutID = m.seenWithoutID || s.id == ""
		if r := m.requestOf(s); r != nil {
			r.span = s.ref
			render.Link(original, r.ref)
		} else {
			m.wait(s)
		}
		original.Attributes().PutBool(semconv.NativeSeen, true)
	}
	return annotated, true
}

// requestOf returns the recorded request that fits a span best, or nil.
func (m *Matcher) requestOf(s *span) (best *recordedRequest) {
	var least int64
	for _, r := range m.recorded[s.key] {
		if r.span == s.ref {
			return r // The server sent it again.
		}
		distance, fits := r.distance(s)
		if unpaired := r.span == (ids.Ref{}); fits && unpaired && (best == nil || distance < least) {
			best, least = r, distance
		}
	}
	return best
}

// wait keeps a span until its request is recorded, or it is clear that none will be.
func (m *Matcher) wait(s *span) {
	switch {
	case slices.ContainsFunc(m.waiting[s.key], func(other *span) bool { return other.ref == s.ref }):
		// The server sent it again.
	case !m.spansFirst && len(m.queue) >= maxWaiting:
		m.undecided++
	default:
		m.queue = append(m.queue, s)
		m.waiting[s.key] = append(m.waiting[s.key], s)
	}
}

// Opened is told of a request before anything refers to it.
func (m *Matcher) Opened(request *requests.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if request.Side == semconv.Dispatch || (m.spansFirst && len(m.waiting) == 0) {
		return
	}
	r := &recordedRequest{ref: request.Ref, began: request.Began, spanIDs: spanIDsOf(request.ID)}
	if m.seenWithoutID {
		r.spanIDs = append(r.spanIDs, timeKey(r.began-withoutIDSkew), timeKey(r.began), timeKey(r.began+withoutIDSkew))
	}
	switch s := m.claimSpan(r); {
	case s == nil:
	// The halves of a disaggregated request stay in one trace, whatever their spans' traces are.
	case m.spansFirst && (request.Side == "" || request.Ref.Trace == s.ref.Trace):
		request.Ref.Trace, request.ParentSpan = s.ref.Trace, s.ref.Span
	default:
		r.span = s.ref
		m.latePairs = append(m.latePairs, pair{s, request.Ref})
	}
	if m.spansFirst {
		return
	}
	m.open[r.ref.Span] = r
	for _, id := range r.spanIDs {
		m.recorded[id] = append(m.recorded[id], r)
	}
}

// spanIDsOf returns the ids under which any server may send the span of a request.
func spanIDsOf(requestID string) []string {
	found := []string{requestID}
	for _, e := range engine.All {
		if e.RequestSpan != "" {
			found = append(found, e.ParseID(requestID).FrontEndIDs...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// claimSpan takes the waiting span that fits a request best, or returns nil.
func (m *Matcher) claimSpan(r *recordedRequest) (best *span) {
	var least int64
	for _, id := range r.spanIDs {
		for _, s := range m.waiting[id] {
			if distance, fits := r.distance(s); fits && (best == nil || distance < least) {
				best, least = s, distance
			}
		}
	}
	if best != nil {
		best.paired = true
		remove(m.waiting, best.key, best)
		m.dropPaired()
	}
	return best
}

// Closed is told of a request's end.
func (m *Matcher) Closed(request *requests.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	r := m.open[request.Ref.Span]
	if r == nil {
		return
	}
	delete(m.open, request.Ref.Span)
	// What the recording missed of a request may lie after its last event.
	if request.Outcome != semconv.Unfinished {
		r.end = request.End()
	}
	m.closed = append(m.closed, r)
	for m.holdsTooMany() {
		oldest := popFront(&m.closed)
		m.forgottenUntil = max(m.forgottenUntil, oldest.lastKnown())
		for _, id := range oldest.spanIDs {
			remove(m.recorded, id, oldest)
		}
	}
}

func (m *Matcher) holdsTooMany() bool {
	count := len(m.closed)
	if m.seenSpan || count <= fewClosed || count > maxClosed {
		return count > maxClosed
	}
	return m.closed[count-1].lastKnown()-m.closed[0].lastKnown() > firstSpanWait
}

// Forget notes that requests up to a time were recorded and are not remembered.
func (m *Matcher) Forget(until int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.forgottenUntil = max(m.forgottenUntil, until)
}

func remove[T comparable](lists map[string][]T, key string, item T) {
	lists[key] = slices.DeleteFunc(lists[key], func(other T) bool { return other == item })
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// popFront clears the item's place, so that the list does not keep it alive.
func popFront[T any](list *[]*T) *T {
	item := (*list)[0]
	(*list)[0] = nil
	*list = (*list)[1:]
	return item
}
