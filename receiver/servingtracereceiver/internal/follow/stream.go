package follow

import (
	"cmp"
	"errors"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// stream is one table of a file, with the records that were read but not yet sent.
type stream struct {
	file  *file
	index int
	// first identifies the file: one with another first record is another file.
	first source.Cursor
	// last is the newest record on disk, and read the newest in memory.
	last, read source.Cursor
	// sent is the last record that the sink took, and planned the last of the batch on its way.
	sent, planned source.Cursor
	// plannedCount is how many of the buffer's records that batch holds.
	plannedCount int
	// floor is the time up to which a rewritten file's records were sent before.
	floor int64
	buffer

	// order is that of the records read, and sentOrder that of those sent.
	order, sentOrder order
	suspects
	// step is set while reading has stopped at a step of the clock.
	step *clockStep
	// parked is whether it has been read as far as the others let it go.
	parked bool
	// reportedThrough is the last position that the observer has heard of.
	reportedThrough int64
	// recordSize is about how much memory each record of the last read took, or zero.
	recordSize int
}

// canRead reports whether a read would give records right away.
func (s *stream) canRead() bool {
	if !s.hasMore() || s.step != nil || s.parked {
		return false
	}
	previous := s.previous()
	return previous == nil || !previous.hasMore()
}

func (s *stream) hasMore() bool { return s.read != s.last && s.file.readable() }

// previous returns the same stream in the part before, or nil.
func (s *stream) previous() *stream {
	if s.file.previous == nil {
		return nil
	}
	return s.file.previous.streams[s.index]
}

func (s *stream) hasUnsent() bool { return s.sent.Position < s.last.Position }

func (s *stream) hasUnread() bool { return s.read.Position < s.last.Position }

// corrected returns a recorded time as the events carry it.
func (s *stream) corrected(t int64) int64 {
	return t + int64(s.file.offset)
}

// fill reads up to limit more records.
func (s *stream) fill(engine string, limit int, settings *Settings, observer Observer) error {
	if ahead := s.last.Position - s.read.Position; ahead > 0 {
		// Records beyond last are newer than the watermark was worked out for.
		limit = int(min(int64(limit), ahead))
	}
	if previous := s.previous(); previous != nil && s.read == (source.Cursor{}) && !previous.hasMore() {
		s.order = previous.order.clone()
	}
	from := s.read
	t := intake{stream: s, lateness: settings.Lateness, observer: observer}
	err := s.file.source.Read(source.Request{Stream: s.index, Engine: engine, After: from, Limit: limit}, t.take)
	t.finish()
	s.recordSize = cmp.Or(s.meanSize(), s.recordSize)
	if errors.Is(err, source.ErrRewritten) {
		t.releaseBehind()
		s.reindex()
		return s.relocate()
	}
	if err == nil {
		s.file.failingSince = time.Time{}
	}
	foundNothing := s.read == from && s.step == nil && err == nil
	if s.read.Position > s.last.Position || foundNothing {
		s.last = s.read
	}
	return err
}

// rewind forgets what was read and not sent.
func (s *stream) rewind() {
	s.buffer, s.suspects, s.step, s.parked = buffer{}, suspects{}, nil, false
	s.read, s.order = s.sent, s.sentOrder.clone()
	s.plan(0)
}

func (s *stream) skipToEnd() {
	s.read = s.last
	s.sent = s.last
	s.planned = s.last
	s.order.latest, s.sentOrder.latest = s.last.End, s.last.End
}

// relocate finds the place again, by time, in a file that shrank or was rewritten.
func (s *stream) relocate() error {
	floor := max(s.floor, s.read.End)
	cursor, err := s.file.source.Locate(s.index, floor)
	if err == nil {
		s.floor, s.read, s.reportedThrough = floor, cursor, cursor.Position
	}
	return err
}

// through is buffer.upTo for a watermark, which is on the events' clock.
func (s *stream) through(watermark int64) (count, size int) {
	return s.upTo(func(end int64) bool { return s.corrected(end) <= watermark })
}

func (s *stream) plan(count int) {
	s.plannedCount, s.planned = count, s.sent
	if count > 0 {
		s.planned = s.records.items()[count-1].Cursor
	}
}

func (s *stream) commit() {
	for _, r := range s.records.items()[:s.plannedCount] {
		if r.at.end != 0 {
			s.sentOrder.note(r.at)
		}
	}
	if s.plannedCount > 0 {
		s.sentOrder.schedules = s.order.schedules
	}
	if s.ahead.end != 0 && s.aheadAt <= s.planned.Position {
		s.believeAhead()
	}
	s.drop(s.plannedCount)
	s.sent, s.plannedCount = s.planned, 0
	if s.isEmpty() && !s.canRead() {
		s.buffer = buffer{}
	}
}
