package records

import (
	"cmp"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Consumer takes what a Reader reads. Any of its functions may be nil.
// It may keep the values. They are shared with the Reader's other consumers.
type Consumer struct {
	// Request gets a disaggregated request once, with its halves joined.
	Request func(*Request)
	Step    func(*Step)
	// Dispatch gets the time that a coordinator spent on a request.
	Dispatch func(Interval)
	// Rank gets each span that tells of one rank, and its host. The span is valid during the call only.
	Rank func(host string, span ptrace.Span)
	// NeedsDetails asks for the fields that are marked as details. They cost most of the reading.
	NeedsDetails bool
}

// Reader reads derived spans as they come. It keeps nothing but the requests that are,
// or look like, a half of a disaggregated one, while they wait for the other, and the unfinished ones.
// It is not safe for concurrent use.
type Reader struct {
	// MaxWait is how long after its end a half waits, by the spans' clock. It is then handed over alone.
	// Set it when following a live server. With zero a half waits until Close, which is right for
	// finished files: one host's can be read far ahead of another's.
	MaxWait time.Duration

	consumers []Consumer
	details   bool
	halves    waitingHalves
	activity  activity
	// unfinished wait for Close, which knows whether their engine hung.
	unfinished []*Request
	origins    shared[Origin]
	routes     shared[Route]
}

// NewReader returns a Reader that calls the consumers in their order.
func NewReader(consumers ...Consumer) *Reader {
	details := slices.ContainsFunc(consumers, func(c Consumer) bool { return c.NeedsDetails })
	return &Reader{consumers: consumers, details: details, halves: waitingHalves{}}
}

// Add reads the derived spans among traces. Each tree of spans must be whole.
func (r *Reader) Add(traces ptrace.Traces) {
	var latest int64
	Trees(traces, func(tree Tree) {
		latest = max(latest, int64(tree.Root.EndTimestamp()))
		switch tree.Root.Name() {
		case semconv.Request:
			route := r.routes.addressOf(readRoute(tree))
			request := readRequest(tree, route, r.details)
			if r.MaxWait == 0 {
				r.activity.noteRequest(request)
			}
			if whole := r.halves.add(request); whole != nil {
				r.takeRequest(whole)
			}
		case semconv.Step:
			origin := r.origins.addressOf(Origin{tree.scheduler(), tree.EngineVersion, tree.EngineSettings})
			step := readStep(tree, origin, r.details)
			if r.MaxWait == 0 {
				r.activity.noteStep(step)
			}
			r.sendStep(step)
		case semconv.Dispatch:
			r.sendDispatch(intervalOf(tree.Root))
		}
	})
	r.sendRankSpans(traces)
	r.Advance(latest)
}

// Advance hands over the halves that have waited for MaxWait at the time now.
// Add calls it. A live view must call it too, since an idle server sends no spans.
func (r *Reader) Advance(now int64) {
	if r.MaxWait > 0 {
		r.releaseHalves(now - int64(r.MaxWait))
	}
}

// Close hands over the requests that still wait. The window is that of the reading, or zero.
func (r *Reader) Close(window Window) {
	r.releaseHalves(math.MaxInt64)
	hangs := cmp.Or(window.activity, &r.activity).hangs(window.Runs)
	for _, request := range r.unfinished {
		for _, h := range slices.Concat(hangs[request.Host], hangs[request.PrefillHost]) {
			request.waitOut(h)
		}
		r.sendRequest(request)
	}
	r.unfinished = nil
}

func (r *Reader) releaseHalves(endedBy int64) {
	for _, half := range r.halves.release(endedBy) {
		r.takeRequest(half)
	}
}

func (r *Reader) takeRequest(request *Request) {
	if r.MaxWait == 0 && request.Outcome == semconv.Unfinished {
		r.unfinished = append(r.unfinished, request)
	} else {
		r.sendRequest(request)
	}
}

func (r *Reader) sendRequest(request *Request) {
	for _, consumer := range r.consumers {
		if consumer.Request != nil {
			consumer.Request(request)
		}
	}
}

func (r *Reader) sendStep(step *Step) {
	for _, consumer := range r.consumers {
		if consumer.Step != nil {
			consumer.Step(step)
		}
	}
}

func (r *Reader) sendDispatch(dispatch Interval) {
	for _, consumer := range r.consumers {
		if consumer.Dispatch != nil {
			consumer.Dispatch(dispatch)
		}
	}
}
