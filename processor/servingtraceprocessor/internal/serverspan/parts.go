package serverspan

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// This file is for a server that sends spans of its scheduler's work under each request's: see engine.Part.
// They come one by one as they end, and so before their parents.

const (
	// maxParts bounds the parts that wait for their request's end, at about 150 MB.
	maxParts = 1 << 20
	// rootWait is how much later than the scheduler's span the front end may send the request's.
	rootWait = 30 * time.Second
	// orphanWait is how long parts wait for a parent. A request whose first token is older loses its phases.
	orphanWait = 10 * time.Minute
)

type part struct {
	kind       engine.Part
	id         pcommon.SpanID
	start, end int64
	tokenIndex int64
	passes     []engine.Pass
}

// siblings are the parts under one span.
type siblings struct {
	parts []part
	// start is the earliest of them. came and end are those of the last to come.
	start, end int64
	came       time.Time
}

// serving is one scheduler's work on one request.
type serving struct {
	id, root  pcommon.SpanID
	scheduler schedulerID
	firstRank bool
	end       int64
	came      time.Time
	taken     bool
}

// collator holds the parts until their request is settled, and the steps that they have shown.
type collator struct {
	children  map[pcommon.SpanID]*siblings
	partCount int
	// servings is in order of coming. byRoot holds those of first ranks.
	servings   []*serving
	byRoot     map[pcommon.SpanID]*serving
	schedulers map[schedulerID]*scheduler
	// profiled holds the steps that a profiler's trace has given.
	profiled []launch
}

func newCollator() collator {
	return collator{
		children:   map[pcommon.SpanID]*siblings{},
		byRoot:     map[pcommon.SpanID]*serving{},
		schedulers: map[schedulerID]*scheduler{},
	}
}

func (c *collator) isEmpty() bool { return len(c.children)+len(c.servings)+len(c.schedulers) == 0 }

// Collate keeps what the parts among some spans show, and reports whether there were any.
func (m *Matcher) Collate(traces ptrace.Traces) (found bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	for _, s := range allSpans(traces) {
		if kind := engine.PartOf(s); kind != engine.NoPart && event.HasTimes(s) {
			found = true
			m.collator.add(kind, s, now)
			m.latestPart.Store(max(m.latestPart.Load(), int64(s.EndTimestamp())))
		}
	}
	return found
}

// MayGetPartsUpTo reports whether parts have come, and have not yet reached a time.
func (m *Matcher) MayGetPartsUpTo(at int64) bool {
	latest := m.latestPart.Load()
	return latest != 0 && latest < at
}

func (c *collator) add(kind engine.Part, s ptrace.Span, now time.Time) {
	start, end, parent := int64(s.StartTimestamp()), int64(s.EndTimestamp()), s.ParentSpanID()
	switch {
	case kind == engine.Serving:
		served := &serving{id: s.SpanID(), root: parent, end: end, came: now}
		served.scheduler.host, served.scheduler.pid, served.firstRank = engine.SchedulerOf(s)
		c.servings = append(c.servings, served)
		if served.firstRank && c.byRoot[parent] == nil {
			c.byRoot[parent] = served
		}
		return
	case c.partCount >= maxParts:
		return
	case c.children[parent] == nil:
		c.children[parent] = &siblings{start: start}
	}
	under := c.children[parent]
	under.start, under.end, under.came = min(under.start, start), end, now
	under.parts = append(under.parts, part{
		kind: kind, id: s.SpanID(), start: start, end: end, tokenIndex: engine.TokenIndex(s), passes: engine.PassesOf(s),
	})
	c.partCount++
}

// takeUnder removes the parts that descend from a span, and returns them.
func (c *collator) takeUnder(parent pcommon.SpanID) []part {
	under := c.children[parent]
	if under == nil {
		return nil
	}
	delete(c.children, parent)
	c.partCount -= len(under.parts)
	parts := under.parts
	for _, child := range under.parts {
		parts = append(parts, c.takeUnder(child.id)...)
	}
	return parts
}

// take returns a request's parts in order of their end, and adds them to its scheduler's steps.
// resource is nil unless the steps are wanted, as the request is in no recording.
func (c *collator) take(served *serving, resource *pcommon.Map) []part {
	served.taken = true
	if c.byRoot[served.root] == served {
		delete(c.byRoot, served.root)
	}
	parts := c.takeUnder(served.id)
	slices.SortFunc(parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.kind, b.kind), slices.Compare(a.id[:], b.id[:]))
	})
	parts = slices.CompactFunc(parts, func(a, b part) bool { return a.id == b.id }) // The server sent it again.
	if served.firstRank && len(parts) > 0 {
		if c.schedulers[served.scheduler] == nil {
			c.schedulers[served.scheduler] = &scheduler{steps: map[string]*step{}}
		}
		c.schedulers[served.scheduler].add(parts, served.came, resource)
	}
	return parts
}

// complete gives a request the phases that its parts show, if it has any.
func (c *collator) complete(s *span, r *render.ServerRequest) {
	served := c.byRoot[s.ref.SpanID()]
	if served == nil {
		return
	}
	parts := c.take(served, &s.resource)
	waiting := slices.IndexFunc(parts, func(p part) bool { return p.kind == engine.Waiting })
	prefill := slices.IndexFunc(parts, func(p part) bool { return p.kind == engine.Prefilling })
	if waiting < 0 || prefill < 0 {
		return
	}
	firstToken, lastToken := parts[prefill].end, parts[prefill].end
	for _, p := range parts {
		if p.kind == engine.Token || p.kind == engine.Decoding {
			lastToken = max(lastToken, p.end)
		}
	}
	// The scheduler can still be ending its spans when the front end has answered.
	lastToken, firstToken = min(lastToken, r.End), min(firstToken, r.End)
	bounds := [...]int64{r.Start, parts[waiting].start, parts[waiting].end, firstToken, lastToken, r.End}
	if !slices.IsSorted(bounds[:]) || (lastToken == firstToken && r.OutputTokens > 1) {
		return
	}
	r.Phases = phasesBetween(bounds)
	r.Queue, r.Prefill, r.Decode = bounds[2]-bounds[1], firstToken-bounds[2], lastToken-firstToken
	// The server's own figure is that of a later token unless the request was streamed, which no span says.
	r.FirstToken = firstToken - r.Start
}

// settle lets go of the parts that no request has claimed, and gives emit the steps that nothing can change any more.
func (c *collator) settle(due Due, emit func(pcommon.Map, *render.ServerStep)) {
	dueAfter := func(wait time.Duration, came time.Time, end int64) bool { return due(came.Add(wait), end+int64(wait)) }
	for len(c.servings) > 0 {
		next := c.servings[0]
		if !next.taken && !dueAfter(rootWait, next.came, next.end) {
			break
		}
		if popFront(&c.servings); !next.taken {
			c.take(next, nil)
		}
	}
	// A request that is yet to be taken may be a member of any step since it began.
	horizon := int64(event.EndOfTime)
	for parent, under := range c.children {
		if dueAfter(orphanWait, under.came, under.end) {
			c.partCount -= len(under.parts)
			delete(c.children, parent)
		} else {
			horizon = min(horizon, under.start)
		}
	}
	for id, s := range c.schedulers {
		c.flush(id, horizon, due, emit)
		if len(s.steps) == 0 && dueAfter(orphanWait, s.last.came, s.last.at) {
			delete(c.schedulers, id)
		}
	}
}

// phasesBetween returns those of the five phases that have a length.
func phasesBetween(bounds [6]int64) (phases []requests.Phase) {
	for i, name := range [...]string{semconv.Ingress, semconv.Queue, semconv.Prefill, semconv.Decode, semconv.Egress} {
		if bounds[i+1] > bounds[i] {
			phases = append(phases, requests.Phase{Name: name, Start: bounds[i], End: bounds[i+1], Whole: true})
		}
	}
	return phases
}
