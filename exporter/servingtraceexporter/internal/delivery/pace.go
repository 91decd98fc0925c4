package delivery

import (
	"context"
	"math"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// liveAge is how long ago a trace of live traffic can have ended.
	liveAge = 15 * time.Second
	// A backlog goes out in piecesASecond requests, each well below the 2,000 spans of Jaeger 1's queue.
	piecesASecond = 10
	maxPieceSpans = 1000

	// A host with spans younger than runningAge is taken to be running still. Its backlog goes
	// out at least catchUp times as fast as it was recorded, or it might never be worked off.
	runningAge = 10 * time.Minute
	catchUp    = 1.25
	// maxHosts bounds the memory of a gateway whose pods come and go.
	maxHosts = 10_000
)

// Pacer spreads a backlog over time, since Tempo and Jaeger 1 acknowledge a burst and then
// discard it. It is safe for concurrent use.
type Pacer struct {
	// Rate is in traces a second. Zero is no limit.
	Rate float64
	// AllBacklog says that no span is live, however young it is.
	AllBacklog bool

	mutex sync.Mutex
	// next is when the next piece may go.
	next    time.Time
	running map[string]progress
}

// progress is the end of a host's newest delivered span, and when it was delivered.
type progress struct{ newest, delivered time.Time }

// plan is how one batch is paced.
type plan struct {
	pieces []ptrace.Traces
	// backlog counts the traces in each piece that are not live.
	backlog map[ptrace.Traces]int
	// deadline, unless it is zero, is when waiting ends so that the host can catch up.
	deadline time.Time
	host     string
	newest   time.Time
}

func (p *Pacer) plan(traces ptrace.Traces) plan {
	planned := plan{pieces: []ptrace.Traces{traces}}
	if p.Rate == 0 || traces.SpanCount() == 0 || holdsEvents(traces) {
		return planned
	}
	// A request's first phases can end long before it does, so a trace's age is that of its last span.
	ends := map[pcommon.TraceID]pcommon.Timestamp{}
	var newest pcommon.Timestamp
	for span := range allSpans(traces) {
		ends[span.TraceID()] = max(ends[span.TraceID()], span.EndTimestamp())
		newest = max(newest, span.EndTimestamp())
	}
	backlog := map[pcommon.TraceID]bool{}
	for id, end := range ends {
		if p.AllBacklog || time.Since(end.AsTime()).Abs() > liveAge {
			backlog[id] = true
		}
	}
	if len(backlog) > 0 {
		planned.pieces, planned.backlog = cutIntoPieces(traces, backlog, math.Ceil(p.Rate/piecesASecond))
	}

	if host, ok := traces.ResourceSpans().At(0).Resource().Attributes().Get(semconv.HostName); ok {
		planned.host = host.Str()
	}
	planned.newest = newest.AsTime()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last, ok := p.running[planned.host]; ok && planned.newest.After(last.newest) {
		recorded := planned.newest.Sub(last.newest)
		planned.deadline = last.delivered.Add(time.Duration(float64(recorded) / catchUp))
	}
	return planned
}

// delay returns how long a piece must wait, and books its share of the rate. A piece is booked once.
func (p *Pacer) delay(planned plan, piece ptrace.Traces) time.Duration {
	count := planned.backlog[piece]
	if count == 0 {
		return 0
	}
	delete(planned.backlog, piece)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	now := time.Now()
	at := p.next
	if !planned.deadline.IsZero() && planned.deadline.Before(at) {
		at = planned.deadline
	}
	delay := max(at.Sub(now), 0)
	p.next = now.Add(delay + time.Duration(float64(count)/p.Rate*float64(time.Second)))
	return delay
}

// delivered notes how far a running host has got.
func (p *Pacer) delivered(planned plan) {
	if p.AllBacklog || planned.newest.IsZero() {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if _, known := p.running[planned.host]; !known && time.Since(planned.newest).Abs() > runningAge {
		return
	}
	if p.running == nil || len(p.running) > maxHosts {
		p.running = map[string]progress{}
	}
	p.running[planned.host] = progress{newest: planned.newest, delivered: time.Now()}
}

// cutIntoPieces copies the spans in order into pieces of at most maxTraces traces of the backlog, and counts those.
func cutIntoPieces(
	traces ptrace.Traces, backlog map[pcommon.TraceID]bool, maxTraces float64,
) (pieces []ptrace.Traces, counts map[ptrace.Traces]int) {
	inPieces := []int{0}
	pieces = cut(traces, func(span ptrace.Span, spans int) (begins bool) {
		if !backlog[span.TraceID()] {
			return false
		}
		delete(backlog, span.TraceID())
		if begins = float64(inPieces[len(inPieces)-1]) >= maxTraces || spans >= maxPieceSpans; begins {
			inPieces = append(inPieces, 0)
		}
		inPieces[len(inPieces)-1]++
		return begins
	})
	counts = map[ptrace.Traces]int{}
	for i, piece := range pieces {
		counts[piece] = inPieces[i]
	}
	return pieces, counts
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
