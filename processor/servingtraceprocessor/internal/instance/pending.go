package instance

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
)

// pending holds the events that are ahead of the watermark. Each batch's stay
// together, so that they are sorted once and stored once however long they wait.
type pending struct {
	batches batchHeap
	count   int
	lastID  uint64
	// borrowed is the batch whose events still lie in the caller's memory, or nil.
	borrowed *pendingBatch
	// usedUp lists the stored batches that have since been applied in full.
	usedUp []uint64
}

// pendingBatch is the events of one batch that are yet to be applied, in order.
type pendingBatch struct {
	id     uint64
	events []*event.Event
	// storedCount is how many it had when it was stored, or zero if it is not.
	storedCount int
}

// compareEvents orders events by their end. Those of one process with one end keep the order of their rows.
func compareEvents(a, b *event.Event) int {
	if a.End != b.End {
		return cmp.Compare(a.End, b.End)
	}
	return cmp.Or(cmp.Compare(a.Process.Host, b.Process.Host), cmp.Compare(a.Process.PID, b.Process.PID))
}

// add borrows a batch's events until detach.
func (p *pending) add(events []event.Event) {
	if len(events) == 0 {
		return
	}
	order := make([]int32, len(events))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(compareEvents(&events[a], &events[b]), cmp.Compare(a, b))
	})
	p.lastID++
	p.borrowed = &pendingBatch{id: p.lastID, events: make([]*event.Event, len(events))}
	for i, at := range order {
		p.borrowed.events[i] = &events[at]
	}
	p.push(p.borrowed)
}

func (p *pending) push(batch *pendingBatch) {
	heap.Push(&p.batches, batch)
	p.count += len(batch.events)
}

// detach copies what is left of the borrowed events.
func (p *pending) detach() {
	if p.borrowed == nil {
		return
	}
	p.borrowed.events = pointersTo(p.borrowed.copyEvents())
	p.borrowed = nil
}

func (b *pendingBatch) copyEvents() []event.Event {
	events := make([]event.Event, len(b.events))
	for i, e := range b.events {
		events[i] = *e
	}
	return events
}

func pointersTo(events []event.Event) []*event.Event {
	pointers := make([]*event.Event, len(events))
	for i := range events {
		pointers[i] = &events[i]
	}
	return pointers
}

// first returns the earliest event, or nil.
func (p *pending) first() *event.Event {
	if p.count == 0 {
		return nil
	}
	return p.batches[0].events[0]
}

func (p *pending) removeFirst() {
	batch := p.batches[0]
	batch.events = batch.events[1:]
	p.count--
	if len(batch.events) > 0 {
		heap.Fix(&p.batches, 0)
		return
	}
	heap.Pop(&p.batches)
	if batch.storedCount > 0 {
		p.usedUp = append(p.usedUp, batch.id)
	}
}

// addHosts adds the hosts whose events are pending.
func (p *pending) addHosts(hosts map[string]bool) {
	for _, batch := range p.batches {
		for _, e := range batch.events {
			hosts[e.Process.Host] = true
		}
	}
}

// batchHeap has the batch with the earliest event on top. It implements heap.Interface.
type batchHeap []*pendingBatch

func (h batchHeap) Len() int { return len(h) }

func (h batchHeap) Less(i, j int) bool {
	return cmp.Or(compareEvents(h[i].events[0], h[j].events[0]), cmp.Compare(h[i].id, h[j].id)) < 0
}

func (h batchHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *batchHeap) Push(batch any) { *h = append(*h, batch.(*pendingBatch)) }

func (h *batchHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
