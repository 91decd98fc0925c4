package follow

import (
	"cmp"
	"errors"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// place is the stored part of a stream.
type place struct {
	// First identifies the file: one with another first record is another file.
	First source.Cursor
	// Sent is the last record that the sink took, and Planned the last of the
	// batch on its way.
	Sent, Planned source.Cursor
	// Floor is the time up to which a rewritten file's records were sent before.
	Floor int64
}

// stream is one table of a file, with the records that were read but not yet sent.
type stream struct {
	place
	file  *file
	index int
	// last is the newest record on disk, and read the newest in memory.
	last, read source.Cursor
	records    []record
	events     []event.Event
	// lastList is the last list of members in events.
	lastList *event.Members
	// planned is how many records the batch on its way holds.
	planned int
}

type record struct {
	source.Cursor
	events int32
	// size is what it adds to a batch. With the batch's first list it adds opening more.
	size, opening int32
}

// eventOverhead is the most that an event usually takes in OTLP, apart from its name and members.
const eventOverhead = 100

func (s *stream) unread() bool {
	return s.file.readable() && s.read != s.last
}

// corrected returns a recorded time as the events carry it.
func (s *stream) corrected(t int64) int64 {
	return t + int64(s.file.offset)
}

// fill reads up to limit more records.
func (s *stream) fill(engine string, limit int, observer Observer) error {
	count := 0
	if ahead := s.last.Position - s.read.Position; ahead > 0 {
		// Records beyond last are newer than the watermark was worked out for.
		limit = int(min(int64(limit), ahead))
	}
	request := source.Request{Stream: s.index, Engine: engine, After: s.read, Limit: limit}
	err := s.file.source.Read(request, func(r source.Record) {
		count++
		if r.Err != nil {
			observer.RowSkipped(s.file.path, r.Position, r.Err)
		}
		s.add(r)
	})
	observer.RowsRead(count)
	if errors.Is(err, source.ErrRewritten) {
		return s.relocate()
	}
	if s.read.Position > s.last.Position || (count == 0 && err == nil) {
		s.last = s.read
	}
	return err
}

func (s *stream) add(r source.Record) {
	s.read = r.Cursor
	if r.End <= s.Floor {
		r.Events = nil
	}
	size, opening := 0, 0
	for _, e := range r.Events {
		e.Move(s.file.offset)
		added := e.Members.SizeAfter(s.lastList)
		size, opening = size+eventOverhead+len(e.Name)+added, opening+e.Members.SizeAfter(nil)-added
		s.events, s.lastList = append(s.events, e), cmp.Or(e.Members, s.lastList)
	}
	s.records = append(s.records, record{Cursor: r.Cursor, events: int32(len(r.Events)), size: int32(size), opening: int32(opening)})
}

// relocate finds the place again, by time, in a file that shrank or was rewritten.
func (s *stream) relocate() error {
	floor := max(s.Floor, s.read.End)
	cursor, err := s.file.source.Locate(s.index, floor)
	if err == nil {
		s.Floor, s.read = floor, cursor
	}
	return err
}

// through returns how many records must go for all up to a watermark to be
// sent, and their size. Records are not in time order, so some may be later.
func (s *stream) through(watermark int64) (count, size int) {
	total, opening := 0, int32(0)
	for i, r := range s.records {
		total, opening = total+int(r.size), max(opening, r.opening)
		if s.corrected(r.End) <= watermark {
			count, size = i+1, total+int(opening)
		}
	}
	return count, size
}

func (s *stream) plan(count int) {
	s.planned, s.Planned = count, s.Sent
	if count > 0 {
		s.Planned = s.records[count-1].Cursor
	}
}

func (s *stream) plannedEvents() []event.Event {
	count := 0
	for _, r := range s.records[:s.planned] {
		count += int(r.events)
	}
	return s.events[:count]
}

func (s *stream) commit() {
	s.events = slices.Delete(s.events, 0, len(s.plannedEvents()))
	s.records = slices.Delete(s.records, 0, s.planned)
	s.Sent, s.planned = s.Planned, 0
	if len(s.records) == 0 && !s.unread() {
		s.records, s.events, s.lastList = nil, nil, nil
	}
}
