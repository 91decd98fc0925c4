package requests

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// This file says when a request is closed, and outcome.go what is then made of it.

const (
	// shortWait lets the last output's row follow the response.
	shortWait = int64(200 * time.Millisecond)
	// partnerWait is how long the engine's end and the front end's wait for each other.
	partnerWait = int64(time.Second)
	// catchUpWait replaces it while the counts show that one side is behind.
	catchUpWait = int64(30 * time.Second)
)

type closing struct {
	Deadline int64
	Serial   uint64
}

func (c closing) compare(other closing) int {
	return cmp.Or(cmp.Compare(c.Deadline, other.Deadline), cmp.Compare(c.Serial, other.Serial))
}

// closeAt leaves an earlier entry in place: it no longer matches the request's deadline.
func (t *Tracker) closeAt(r *Request, deadline int64) {
	r.Deadline = deadline
	entry := closing{deadline, r.Serial}
	at, _ := slices.BinarySearchFunc(t.closing, entry, closing.compare)
	t.closing = slices.Insert(t.closing, at, entry)
}

// Deadline returns when CloseNext is due, or event.EndOfTime.
func (t *Tracker) Deadline() int64 {
	if len(t.closing) == 0 {
		return event.EndOfTime
	}
	return t.closing[0].Deadline
}

// CloseNext closes the request whose deadline is next, unless more of it is to come.
func (t *Tracker) CloseNext() {
	entry := t.closing[0]
	t.closing = t.closing[1:]
	switch r := t.withSerial(entry.Serial); {
	case r == nil || r.Deadline != entry.Deadline:
	case t.expectsMoreOf(r):
		t.closeAt(r, r.Deadline+shortWait)
	default:
		t.close(r)
	}
}

func (t *Tracker) expectsMoreOf(r *Request) bool {
	waited := r.Deadline - r.LastSeen
	switch {
	case r.inFlight() && r.Responded == 0:
		return true
	case t.suspected(r) && waited < partnerWait:
		// A suspect stays open for one more step, to see whether steps speed up without it.
		return true
	case r.traits.UnmarkedEnds:
		return r.Steps > 0 && r.Outcome == "" && !r.answeredLast() && waited < catchUpWait
	}
	// Once it has been answered, a step of its that stays open has lost its result, so that wait has an end too.
	behind := t.frontEndBehind(r) || r.engineBehind() || r.awaitsResponse() || r.inFlight()
	undecided := r.mayBePreempted() || t.awaitsAnyResponse(r)
	return (behind || undecided) && waited < catchUpWait
}

// Expire closes as unfinished the requests of which nothing has been heard since
// a time. One that waits is spared while its scheduler has had a backlog since.
// It stops, and reports false, once full says so.
func (t *Tracker) Expire(before int64, full func() bool) (done bool) {
	for _, ro := range t.rosters {
		if c := &ro.cohort; c.size > 0 && c.standIn.LastSeen < before {
			t.disband(c, ro.listed)
		}
	}
	expired := func(r *Request) bool {
		if r.membership != nil || r.LastSeen >= before || r.Deadline != 0 || r.inFlight() {
			return false
		}
		mayHaveEndedUnseen := r.Missed.LastSteps && r.Steps > 0
		return t.waitedUntil(r) < before || mayHaveEndedUnseen
	}
	for id, c := range t.withChoices {
		if c.Began < before {
			delete(t.withChoices, id)
			t.dropCall(c)
		}
	}
	return t.closeWhere(expired, full) && t.closeArrivals(before, full)
}

// Evict closes the oldest requests until at most keep are open, and returns how many it closed.
func (t *Tracker) Evict(keep int) int {
	began := make([]int64, 0, t.Count())
	for _, r := range t.open {
		began = append(began, r.Began)
	}
	for _, waiting := range t.arrivals {
		for _, c := range waiting {
			began = append(began, c.Began)
		}
	}
	slices.Sort(began)
	cutoff := began[len(began)-keep-1]
	never := func() bool { return false }
	t.closeWhere(func(r *Request) bool { return r.Began <= cutoff }, never)
	t.closeArrivals(cutoff+1, never)
	return len(began) - t.Count()
}

// CloseAll closes every request, as the recording has ended. It stops, and reports false, once full says so.
func (t *Tracker) CloseAll(full func() bool) (done bool) {
	return t.closeWhere(func(*Request) bool { return true }, full) && t.closeArrivals(event.EndOfTime, full)
}

// closeWhere closes requests in the order in which they were opened. due may get a cohort's member that has not caught up.
func (t *Tracker) closeWhere(due func(*Request) bool, full func() bool) (done bool) {
	var serials []uint64
	for serial, r := range t.open {
		if due(r) {
			serials = append(serials, serial)
		}
	}
	slices.Sort(serials)
	for _, serial := range serials {
		if full() {
			return false
		}
		t.close(t.withSerial(serial))
	}
	return true
}

func (t *Tracker) closeArrivals(before int64, full func() bool) (done bool) {
	for _, id := range slices.Sorted(maps.Keys(t.arrivals)) {
		for len(t.arrivals[id]) > 0 && t.arrivals[id][0].Began < before {
			if full() {
				return false
			}
			if c := t.takeArrival(id, 0); !c.Tentative {
				t.close(t.create(id, c, c.Host))
			}
		}
	}
	return true
}
