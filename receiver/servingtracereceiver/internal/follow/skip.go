package follow

import (
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// leastLeadIn lets the processor learn what steps usually take.
	leastLeadIn = int64(45 * time.Second)
	// leadInGrowth is the factor by which a lead-in that proves too short is made longer.
	leadInGrowth = 3
	// peekRows is small, since the rest of a read that passes the end is wasted.
	peekRows = 256
)

// SkipTo passes over the records that are not needed to tell what happened from a time on, and returns
// the time at which reading begins. That is early enough to hold the queueing of each request that is then
// running. Call it between the first Look and the first Poll.
func (f *Follower) SkipTo(at int64) (start int64) {
	var streams []*stream
	for _, known := range f.files {
		if known.readable() {
			streams = append(streams, known.streams...)
		}
	}
	lead := leastLeadIn
	for beginsBefore(streams, at-lead) && !holdsQueueing(streams, at-lead, at) {
		lead *= leadInGrowth
	}
	for _, s := range streams {
		if !f.settings.Policy.awaitsRows && s.placesExperts() {
			continue
		}
		cursor := s.cursorAt(at - lead)
		s.read, s.sent, s.planned = cursor, cursor, cursor
		s.order.latest, s.sentOrder.latest = cursor.End, cursor.End
	}
	return at - lead
}

// placesExperts reports whether the stream says which expert each slot holds. That is written in a recording's
// first pass and then only when it changes, so no part of such a stream can be passed over.
func (s *stream) placesExperts() (found bool) {
	if s.file.isRank {
		first := source.Request{Stream: s.index, Engine: s.file.engine, Limit: peekRows}
		// A Poll meets any error again, and reports it.
		_ = s.file.source.Read(first, func(r source.Record) {
			found = found || (len(r.Events) > 0 && r.Events[0].Kind == event.ExpertsPlaced)
		})
	}
	return found
}

func beginsBefore(streams []*stream, at int64) bool {
	for _, s := range streams {
		if s.first.End > 0 && s.corrected(s.first.End) < at {
			return true
		}
	}
	return false
}

// holdsQueueing reports whether the members of each scheduler's last step between two times were queued between them.
// Arrivals without any step are not enough: the engine may have hung earlier.
func holdsQueueing(streams []*stream, from, to int64) bool {
	type scheduler struct {
		host        string
		pid, thread int64
	}
	hasArrivals := false
	queued := map[string]bool{}
	lastSteps := map[scheduler]event.Event{}
	for _, s := range streams {
		if s.file.isTrace() || s.file.engine == "" || s.corrected(s.first.End) > to {
			continue
		}
		s.peek(s.file.engine, s.cursorAt(from), to, func(e *event.Event) {
			by := scheduler{s.file.process.Host, s.file.process.PID, e.Thread}
			switch {
			case e.Kind == event.Arrived:
				hasArrivals = true
			case e.Kind == event.Queued:
				queued[e.Name] = true
			case e.Kind == event.Scheduled && e.End > lastSteps[by].End:
				lastSteps[by] = *e
			}
		})
	}
	for _, step := range lastSteps {
		for member := range step.Members.All() {
			if !queued[string(member.ID)] {
				return false
			}
		}
	}
	return len(lastSteps) > 0 || !hasArrivals
}

// cursorAt returns the place before the first record that ends after a time. In doubt, that is the stream's start.
func (s *stream) cursorAt(at int64) source.Cursor {
	switch {
	case s.corrected(s.first.End) > at:
		return source.Cursor{}
	case s.last.End >= s.first.End && s.corrected(s.last.End) <= at:
		return s.last
	}
	cursor, err := s.file.source.Locate(s.index, at-int64(s.file.offset))
	// A record with an absurdly early time may lie anywhere.
	if err != nil || cursor.End < s.first.End || cursor.Position > s.last.Position {
		return source.Cursor{}
	}
	return cursor
}

// peek visits the events from a cursor up to a time. It moves none of the stream's own cursors, and stops at an error.
func (s *stream) peek(engine string, after source.Cursor, through int64, visit func(*event.Event)) {
	for after.Position < s.last.Position && s.corrected(after.End) <= through {
		request := source.Request{Stream: s.index, Engine: engine, After: after, Limit: peekRows}
		err := s.file.source.Read(request, func(r source.Record) {
			after = r.Cursor
			if s.corrected(r.End) <= through {
				for i := range r.Events {
					visit(&r.Events[i])
				}
			}
		})
		if err != nil || after == request.After {
			return
		}
	}
}
