package requests

import (
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// changes notes which pages of requests and calls differ from what is stored.
type changes struct {
	requestPages, callPages map[uint64]bool
	// round rises with each save, from 1. A request that was already marked in this round skips the map.
	round uint64
}

func newChanges() changes {
	return changes{requestPages: map[uint64]bool{}, callPages: map[uint64]bool{}, round: 1}
}

// changing readies a request, which may be nil, for any change.
func (c *changes) changing(r *Request) *Request {
	if r != nil && r.membership != nil {
		r.leaveCohort()
	}
	return c.mark(r)
}

// mark is changing for the fields that a cohort leaves alone.
func (c *changes) mark(r *Request) *Request {
	if r != nil && r.changedIn != c.round {
		r.changedIn = c.round
		c.requestPages[stored.PageOf(r.Serial)] = true
	}
	return r
}

func (c *changes) changingCall(changed *call) *call {
	c.callPages[stored.PageOf(changed.Serial)] = true
	return changed
}

// MarkSaved is told that what AddChanges gave has been stored.
func (c *changes) MarkSaved() {
	clear(c.requestPages)
	clear(c.callPages)
	c.round++
}

// AddChanges adds the pages of requests and calls that have changed since MarkSaved.
func (t *Tracker) AddChanges(parts state.Changes) {
	t.markCohorts()
	for page := range t.requestPages {
		parts[stored.RequestsPart.Name(page)] = snapshotPage(page, t.open, (*Request).snapshot)
	}
	for page := range t.callPages {
		parts[stored.CallsPart.Name(page)] = snapshotPage(page, t.callsBySerial, (*call).snapshot)
	}
}

// snapshotPage returns nil, which deletes the part, for a page that has become empty.
func snapshotPage[Item, Stored any](page uint64, bySerial map[uint64]*Item, snapshot func(*Item) Stored) any {
	var items []*Item
	for serial := page * stored.PageSize; stored.PageOf(serial) == page; serial++ {
		if item := bySerial[serial]; item != nil {
			items = append(items, item)
		}
	}
	if items == nil {
		return nil
	}
	return state.Deferred(func() any { return stored.Each(items, snapshot) })
}
