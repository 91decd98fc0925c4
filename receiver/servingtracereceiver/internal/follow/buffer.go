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

// buffer holds a stream's records that were read but not yet sent.
type buffer struct {
	records queue[record]
	events  queue[event.Event]
	// dropped is the last record that has left.
	dropped record
	// latest is the greatest end that it has held.
	latest int64
	// extraBytesIfFirst is the greatest of its records'.
	extraBytesIfFirst int
	// lastList is the last list of members that it was given.
	lastList *event.Members
}

type record struct {
	source.Cursor
	// soonest is the least end of this record and those after it.
	soonest int64
	// events and size are running totals.
	events, size int
	// extraBytesIfFirst is what it adds at the start of a batch, where a list must carry the whole table of ids.
	extraBytesIfFirst int
}

// queue is a slice with a head. With many files a batch takes few
// items from each, so the rest move up only before the next read.
type queue[T any] struct {
	all  []T
	head int
}

func (q *queue[T]) items() []T { return q.all[q.head:] }

func (q *queue[T]) push(item T) { q.all = append(q.all, item) }

func (q *queue[T]) drop(count int) {
	clear(q.items()[:count])
	q.head += count
}

func (q *queue[T]) compact() {
	q.all = slices.Delete(q.all, 0, q.head)
	q.head = 0
}

func (b *buffer) isEmpty() bool { return len(b.records.items()) == 0 }

// load adds the records that read gives it, with their events moved in time.
func (b *buffer) load(offset time.Duration, read func(push func(source.Record))) {
	b.records.compact()
	b.events.compact()
	read(func(r source.Record) { b.push(r, offset) })

	b.extraBytesIfFirst = 0
	soonest := int64(math.MaxInt64)
	records := b.records.items()
	for i := len(records) - 1; i >= 0; i-- {
		soonest = min(soonest, records[i].End)
		records[i].soonest = soonest
		b.extraBytesIfFirst = max(b.extraBytesIfFirst, records[i].extraBytesIfFirst)
	}
}

func (b *buffer) push(r source.Record, offset time.Duration) {
	last := b.dropped
	if records := b.records.items(); len(records) > 0 {
		last = records[len(records)-1]
	}
	added := record{Cursor: r.Cursor, events: last.events + len(r.Events), size: last.size}
	for _, e := range r.Events {
		e.Move(offset)
		listSize := e.Members.SizeAfter(b.lastList)
		added.size += eventOverhead + len(e.Name) + listSize
		added.extraBytesIfFirst += e.Members.SizeAfter(nil) - listSize
		b.events.push(e)
		b.lastList = cmp.Or(e.Members, b.lastList)
	}
	b.records.push(added)
	b.latest = max(b.latest, r.End)
}

// upTo returns how many records must go for all that are due to be sent, and their
// size. Records are not in time order, so some among them may not be due.
func (b *buffer) upTo(due func(end int64) bool) (count, size int) {
	records := b.records.items()
	count = sort.Search(len(records), func(i int) bool { return !due(records[i].soonest) })
	if count == 0 {
		return 0, 0
	}
	return count, records[count-1].size - b.dropped.size + b.extraBytesIfFirst
}

// countThrough returns how many of the first records lie at or before a position.
func (b *buffer) countThrough(position int64) (count int) {
	records := b.records.items()
	for count < len(records) && records[count].Position <= position {
		count++
	}
	return count
}

// eventsOf returns the events of the first records.
func (b *buffer) eventsOf(count int) []event.Event {
	if count == 0 {
		return nil
	}
	return b.events.items()[:b.records.items()[count-1].events-b.dropped.events]
}

// drop removes the first records.
func (b *buffer) drop(count int) {
	if count == 0 {
		return
	}
	b.events.drop(len(b.eventsOf(count)))
	b.dropped = b.records.items()[count-1]
	b.records.drop(count)
}
