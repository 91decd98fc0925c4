package serverspan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
)

// This file puts steps together from their members' parts.

type schedulerID struct {
	host string
	pid  int64
}

type scheduler struct {
	// steps holds those that have not gone out, by their batch. last is the latest that has.
	steps map[string]*step
	last  step
	// lastResult is the latest end of a step that has gone out.
	lastResult int64
	// firstSent and lastSent are the passes of the first and last steps that were given to emit.
	firstSent, lastSent int64
}

type step struct {
	batch string
	// at is when it was scheduled. end is when it had its result, or zero if every member's was dropped.
	at, end int64
	size    int64
	// prefills is whether any member does, and decodes whether any is known to.
	prefills, decodes bool
	came              time.Time
	// resource is nil if the step is in a recording too.
	resource *pcommon.Map
}

// add is given one request's parts in order of their end.
func (s *scheduler) add(parts []part, came time.Time, resource *pcommon.Map) {
	// awaited holds the request's steps that have no result so far.
	var awaited []*step
	nextToken := int64(0)
	for _, p := range parts {
		if p.kind == engine.Token {
			if p.tokenIndex > nextToken {
				awaited = nil // The span with that result is missing.
			}
			nextToken = p.tokenIndex + 1
		}
		for _, pass := range p.passes {
			joined := s.stepOf(pass)
			joined.came, joined.resource = came, cmp.Or(joined.resource, resource)
			joined.decodes = joined.decodes || !pass.Prefills || p.kind == engine.Token
			awaited = append(awaited, joined)
		}
		slices.SortFunc(awaited, byPass)
		if at := endedBy(p.kind, awaited); at >= 0 {
			ended := awaited[at]
			ended.end = min(cmp.Or(ended.end, p.end), p.end)
			awaited = awaited[at+1:]
		}
	}
}

func byPass(a, b *step) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.batch, b.batch)) }

// endedBy returns the index of the step whose result ends a part, or -1. Those before it gave the request no token.
func endedBy(kind engine.Part, awaited []*step) int {
	switch kind {
	case engine.Token:
		return slices.IndexFunc(awaited, func(s *step) bool { return !s.prefills })
	case engine.Chunk:
		return slices.IndexFunc(awaited, func(s *step) bool { return s.prefills })
	case engine.Prefilling:
		// Under overlap, a mixed step that follows is in flight too, and then cannot be told from the last chunk.
		if slices.IndexFunc(awaited, func(s *step) bool { return s.prefills }) == lastPrefill(awaited) {
			return lastPrefill(awaited)
		}
		return -1
	default:
		return -1
	}
}

func lastPrefill(awaited []*step) int {
	for i, s := range slices.Backward(awaited) {
		if s.prefills {
			return i
		}
	}
	return -1
}

func (s *scheduler) stepOf(pass engine.Pass) *step {
	found := s.steps[pass.Batch]
	if found == nil {
		found = &step{batch: pass.Batch, at: pass.At, size: pass.Size, prefills: pass.Prefills}
		if pass.At > s.last.at && pass.At <= event.LatestTime { // Otherwise it has gone out.
			s.steps[pass.Batch] = found
		}
	}
	found.at = min(found.at, pass.At)
	return found
}

// flush gives emit a scheduler's steps that were scheduled before a time, and are due.
func (c *collator) flush(id schedulerID, before int64, due Due, emit func(pcommon.Map, *render.ServerStep)) {
	s := c.schedulers[id]
	ordered := slices.SortedFunc(maps.Values(s.steps), byPass)
	for i, next := range ordered {
		if next.at >= before || !due(next.came, next.at) {
			return
		}
		following := int64(event.EndOfTime)
		if i+1 < len(ordered) {
			following = ordered[i+1].at
		}
		if next.resource != nil && !c.takeProfiled(id.pid, next.at, following) {
			emit(*next.resource, s.describe(id, next))
			s.firstSent, s.lastSent = cmp.Or(s.firstSent, next.at), next.at
		}
		delete(s.steps, next.batch)
		s.last, s.lastResult = *next, max(s.lastResult, next.end)
	}
}

// describe is given the step after the last that has gone out.
func (s *scheduler) describe(id schedulerID, next *step) *render.ServerStep {
	described := &render.ServerStep{
		Ref: ids.Source{}.Step(id.host+next.batch, id.pid, next.at), PID: id.pid, Requests: next.size,
		Phase: semconv.Decode, Scheduled: next.at, Start: max(next.at, s.lastResult),
	}
	switch {
	case next.prefills && next.decodes:
		described.Phase = semconv.Mixed
	case next.prefills:
		described.Phase = semconv.Prefill
	}
	if next.end >= described.Start {
		described.End = next.end
		// The step before may still have been running, if it began no longer ago than this one took.
		lastStart := max(s.last.at, s.lastResult)
		described.Uncertain = s.last.at != 0 && s.last.end == 0 && next.at-lastStart < next.end-next.at
	}
	return described
}
