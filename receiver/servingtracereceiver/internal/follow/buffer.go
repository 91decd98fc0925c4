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

// beforeOverflow is later than any event, and leaves room for a clock offset.
const beforeOverflow = event.LatestTime + event.LatestTime/2

// buffer holds a stream's records that were read but not yet sent.
type buffer struct {
	records queue[record]
	events  queue[event.Event]
	// dropped is the last record that has left.
	dropped record
	// latest is when the last of its records is due.
	latest int64
	// unindexed counts its last records that have come or changed since reindex.
	unindexed int
	// lastList is the last list of members that it was given.
	lastList *event.Members
}

type record struct {
	source.Cursor
	// at is zero if it has no time that is believed.
	at moment
	// due is the watermark with which it must go, and soonest the least due of it and those after it.
	due     int64
	soonest int64
	// events and size are running totals.
	events, size int
	// extraBytesIfFirst is what it adds at the start of a batch, where a list must carry the whole table of ids.
	// mostExtraBytes is the greatest of it and those after it.
	extraBytesIfFirst, mostExtraBytes int
}

// queue is a slice with a head. The items move up only when that frees as much room as they take.
type queue[T any] struct {
	all  []T
	head int
}

func (q *queue[T]) items() []T { return q.all[q.head:] }

func (q *queue[T]) push(item T) {
	if len(q.all) == cap(q.all) && q.head >= len(q.items()) {
		q.all, q.head = slices.Delete(q.all, 0, q.head), 0
	}
	q.all = append(q.all, item)
}

func (q *queue[T]) drop(count int) {
	clear(q.items()[:count])
	q.head += count
	// Many streams take turns, and each would keep the room that its largest batch took.
	if rest := q.items(); cap(q.all) > 4*len(rest)+256 {
		q.all, q.head = slices.Clone(rest), 0
	}
}

func (b *buffer) isEmpty() bool { return len(b.records.items()) == 0 }

// reindex follows a read. It goes back only as far as that has changed anything.
func (b *buffer) reindex() {
	soonest, mostExtraBytes := int64(math.MaxInt64), 0
	records := b.records.items()
	for i := len(records) - 1; i >= 0; i-- {
		r := &records[i]
		soonest, mostExtraBytes = min(soonest, r.due), max(mostExtraBytes, r.extraBytesIfFirst)
		if i < len(records)-b.unindexed && r.soonest == soonest && r.mostExtraBytes == mostExtraBytes {
			break
		}
		r.soonest, r.mostExtraBytes = soonest, mostExtraBytes
	}
	b.unindexed, b.latest = 0, 0
	if len(records) > 0 {
		b.latest = max(records[len(records)-1].due, 0)
	}
}

// push adds a record, with its events moved in time. If it has no time, it is due at otherwise.
func (b *buffer) push(r source.Record, offset time.Duration, at moment, otherwise int64) {
	last := b.dropped
	if records := b.records.items(); len(records) > 0 {
		last = records[len(records)-1]
	}
	added := record{Cursor: r.Cursor, at: at, due: cmp.Or(at.end, otherwise), events: last.events + len(r.Events), size: last.size}
	for _, e := range r.Events {
		e.Move(offset)
		listSize := e.Members.SizeAfter(b.lastList)
		added.size += eventOverhead + len(e.Name) + listSize
		if e.Details != nil {
			added.size += len(e.Details.Table.Cells)
		}
		added.extraBytesIfFirst += e.Members.SizeAfter(nil) - listSize
		b.events.push(e)
		b.lastList = cmp.Or(e.Members, b.lastList)
	}
	b.records.push(added)
	b.unindexed++
}

// void takes the time from the records from a position on, so that they go with the next
// one that is pushed. It returns the events of the first, for the caller to clear.
func (b *buffer) void(position int64) []event.Event {
	before := b.countThrough(position - 1)
	b.unindexed = max(b.unindexed, len(b.records.items())-before)
	for i := before; i < len(b.records.items()); i++ {
		voided := &b.records.items()[i]
		voided.at, voided.due = moment{}, beforeOverflow
	}
	return b.eventsOf(before + 1)[len(b.eventsOf(before)):]
}

// upTo returns how many records must go for all that are due to be sent, and their
// size. Records are not in time order, so some among them may not be due.
func (b *buffer) upTo(due func(end int64) bool) (count, size int) {
	records := b.records.items()
	count = sort.Search(len(records), func(i int) bool { return !due(records[i].soonest) })
	if count == 0 {
		return 0, 0
	}
	return count, records[count-1].size - b.dropped.size + records[0].mostExtraBytes
}

// meanSize returns about how many bytes a record takes, or zero if there is none.
func (b *buffer) meanSize() int {
	records := b.records.items()
	if len(records) == 0 {
		return 0
	}
	return eventOverhead + (records[len(records)-1].size-b.dropped.size)/len(records)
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
