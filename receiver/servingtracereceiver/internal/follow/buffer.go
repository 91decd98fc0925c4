package follow

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// eventOverhead is the most that an event usually takes in OTLP, apart from its name and members.
const eventOverhead = 100

// buffer holds a stream's records that were read but not yet sent. With many files
// a batch takes few from each, so the rest move up only before the next read.
type buffer struct {
	records []record
	events  []event.Event
	// recordRoom and eventRoom are the starts of their arrays.
	recordRoom []record
	eventRoom  []event.Event
	// dropped is the last record that has left.
	dropped record
	// latest is the greatest end that it has held, and opening at least that of each record.
	latest  int64
	opening int
	// lastList is the last list of members that it was given.
	lastList *event.Members
}

type record struct {
	source.Cursor
	// soonest is the least end of this record and those after it.
	soonest int64
	// events and size are running totals.
	events, size int
	// opening is what its list takes more as the first of a batch, which shares no ids.
	opening int
}

// load adds the records that read gives it, with their events moved in time.
func (b *buffer) load(offset time.Duration, read func(push func(source.Record))) {
	b.records, b.events, b.opening = moveUp(b.recordRoom, b.records), moveUp(b.eventRoom, b.events), 0
	read(func(r source.Record) { b.push(r, offset) })
	b.recordRoom, b.eventRoom = b.records[:0], b.events[:0]
	soonest := int64(math.MaxInt64)
	for i := len(b.records) - 1; i >= 0; i-- {
		r := &b.records[i]
		soonest = min(soonest, r.End)
		r.soonest, b.opening = soonest, max(b.opening, r.opening)
	}
}

// moveUp moves items to the start of their array, which room gives.
func moveUp[T any](room, items []T) []T {
	dropped := cap(room) - cap(items)
	return slices.Delete(room[:dropped+len(items)], 0, dropped)
}

func (b *buffer) push(r source.Record, offset time.Duration) {
	last := b.dropped
	if n := len(b.records); n > 0 {
		last = b.records[n-1]
	}
	added := record{Cursor: r.Cursor, events: last.events + len(r.Events), size: last.size}
	for _, e := range r.Events {
		e.Move(offset)
		listSize := e.Members.SizeAfter(b.lastList)
		added.size += eventOverhead + len(e.Name) + listSize
		added.opening += e.Members.SizeAfter(nil) - listSize
		b.events, b.lastList = append(b.events, e), cmp.Or(e.Members, b.lastList)
	}
	b.records, b.latest = append(b.records, added), max(b.latest, r.End)
}

// upTo returns how many records must go for all that are due to be sent, and their
// size. Records are not in time order, so some among them may not be due.
func (b *buffer) upTo(due func(end int64) bool) (count, size int) {
	count = sort.Search(len(b.records), func(i int) bool { return !due(b.records[i].soonest) })
	if count == 0 {
		return 0, 0
	}
	return count, b.records[count-1].size - b.dropped.size + b.opening
}

// eventsOf returns the events of the first records.
func (b *buffer) eventsOf(count int) []event.Event {
	if count == 0 {
		return nil
	}
	return b.events[:b.records[count-1].events-b.dropped.events]
}

// drop removes the first records.
func (b *buffer) drop(count int) {
	if count == 0 {
		return
	}
	events := b.eventsOf(count)
	clear(events)
	b.dropped, b.records, b.events = b.records[count-1], b.records[count:], b.events[len(events):]
}
