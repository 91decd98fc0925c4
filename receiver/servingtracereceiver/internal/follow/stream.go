package follow

import (
	"errors"
	"slices"

	"github.com/servingtrace/servingtrace/internal/account"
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
}

// canRead reports whether a read would give records right away.
func (s *stream) canRead() bool { return s.file.readable() && s.read != s.last }

func (s *stream) hasUnsent() bool { return s.sent.Position < s.last.Position }

func (s *stream) hasUnread() bool { return s.read.Position < s.last.Position }

// corrected returns a recorded time as the events carry it.
func (s *stream) corrected(t int64) int64 {
	return t + int64(s.file.offset)
}

// fill reads up to limit more records.
func (s *stream) fill(engine string, limit int, observer Observer) (err error) {
	var count, used, ignored int
	if ahead := s.last.Position - s.read.Position; ahead > 0 {
		// Records beyond last are newer than the watermark was worked out for.
		limit = int(min(int64(limit), ahead))
	}
	request := source.Request{Stream: s.index, Engine: engine, After: s.read, Limit: limit}
	s.load(s.file.offset, func(push func(source.Record)) {
		err = s.file.source.Read(request, func(r source.Record) {
			count++
			s.read = r.Cursor
			if len(r.Account) > 0 {
				observer.Account(s.file.path, r.Account...)
			}
			switch {
			case r.Err != nil:
				observer.RowSkipped(s.file.path, r.Position, r.Err)
			case slices.ContainsFunc(r.Account, countsRows):
			case len(r.Events) > 0:
				used++
			default:
				ignored++
			}
			if r.End <= s.floor {
				r.Events = nil
			}
			push(r)
		})
	})
	observer.RowsRead(count)
	observer.Account(s.file.path, account.Used(account.Rows, float64(used)), account.Ignored(account.Rows, float64(ignored)))
	if errors.Is(err, source.ErrRewritten) {
		return s.relocate()
	}
	if s.read.Position > s.last.Position || (count == 0 && err == nil) {
		s.last = s.read
	}
	return err
}

func countsRows(entry account.Entry) bool { return entry.Kind == account.Rows }

func (s *stream) skipToEnd() {
	s.read = s.last
	s.sent = s.last
	s.planned = s.last
}

// relocate finds the place again, by time, in a file that shrank or was rewritten.
func (s *stream) relocate() error {
	floor := max(s.floor, s.read.End)
	cursor, err := s.file.source.Locate(s.index, floor)
	if err == nil {
		s.floor, s.read = floor, cursor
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
	s.drop(s.plannedCount)
	s.sent, s.plannedCount = s.planned, 0
	if s.isEmpty() && !s.canRead() {
		s.buffer = buffer{}
	}
}
