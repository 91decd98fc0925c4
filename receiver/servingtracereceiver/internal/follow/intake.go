package follow

import (
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// This file checks each record's time on its way into the buffer. A record that lies far from the one before
// is judged by the one after: alone it is absurd and skipped, and two that lie behind are a step of the clock.

const (
	// longestEvent is far longer than any step or arrival takes.
	longestEvent = int64(30 * time.Minute)
	// firstGap is the most by which a stream's first record may precede its second.
	firstGap = int64(365 * 24 * time.Hour)
	// maxHeld bounds the records without a time that wait behind one that is yet to be judged.
	maxHeld = 16
)

var errAbsurdTime = fmt.Errorf("%w: its time is far from its neighbours'", source.ErrMalformed)

// suspects holds the records of a stream that the next one will judge.
type suspects struct {
	// ahead is the time of a record after a long gap, or zero. It is in the buffer, at aheadAt,
	// since that is also how an idle engine's next request looks. It moves no watermark.
	ahead   moment
	aheadAt int64
	// behind holds a record that ends before its predecessor, and those without a time that followed.
	behind      []source.Record
	behindSince time.Time
}

// intake takes the records of one read.
type intake struct {
	*stream
	lateness time.Duration
	observer Observer

	count, used, ignored int
}

func (t *intake) take(r source.Record) {
	if t.step != nil {
		return // It is read again after the step.
	}
	t.read = r.Cursor
	at, timed := t.momentOf(&r)
	if len(t.behind) > 0 {
		switch {
		case !timed && len(t.behind) < maxHeld:
			t.hold(r)
			return
		case timed && t.order.isBehind(at, t.lateness):
			t.noteStep()
			return
		}
		t.releaseBehind()
	}
	if timed && t.ahead.end != 0 {
		t.judgeAhead(at)
	}
	switch {
	case !timed:
		t.admit(r, moment{})
	case t.file.isTrace():
		t.admit(r, at)
		t.order.note(at)
	case t.order.isFromBeforeStep(at):
		r.Events = nil
		t.admit(r, moment{})
	case t.order.isBehind(at, t.lateness):
		t.behindSince = time.Now()
		t.hold(r)
	case at.end > t.order.latest+longGap:
		t.admit(r, at)
		t.ahead, t.aheadAt = at, r.Position
	default:
		t.admit(r, at)
		t.order.note(at)
	}
}

// momentOf returns a record's time if it has one to go by, and skips a record whose times cannot be true.
func (t *intake) momentOf(r *source.Record) (at moment, timed bool) {
	if r.End <= t.floor {
		r.Events = nil
		return at, false
	}
	if end := t.corrected(r.End); end <= 0 || end > event.LatestTime {
		t.skip(r, t.order.latest)
		return at, false
	}
	at = moment{end: r.End, thread: r.Thread}
	if t.file.declared.Kind == source.Continuous {
		at.thread = 1
		if r.Position == 1 && len(r.Events) == 0 {
			return at, false // A header is stamped when it is written, maybe after the lines that follow it.
		}
	}
	for i := range r.Events {
		if start := r.Events[i].Start; start != 0 && (start < r.End-longestEvent || t.corrected(start) <= 0) {
			t.skip(r, r.End)
			break
		}
	}
	return at, true
}

// skip leaves of a record only the word, at a time that is believed, that it is lost.
func (t *intake) skip(r *source.Record, at int64) {
	if r.Err == nil {
		r.Err = errAbsurdTime
	}
	if loss, matters := t.lossOf(r.Events, at); matters {
		r.Events = []event.Event{loss}
	} else {
		r.Events = nil
	}
}

// lossOf returns the event that keeps the processor from taking some events' absence for a fact.
func (t *intake) lossOf(lost []event.Event, at int64) (loss event.Event, matters bool) {
	loss = event.Event{Start: at, End: at}
	for _, e := range lost {
		switch {
		case t.file.declared.Kind == source.Continuous:
			loss.Kind, loss.Thread = event.Gap, e.Thread
		case e.Kind == event.Delivered, e.Kind == event.LastDelivered, e.Kind == event.Responded:
			loss.Kind = event.OutputLost
		}
	}
	return loss, loss.Kind != 0 && at > 0
}

func (t *intake) hold(r source.Record) {
	r.Events, r.Account = slices.Clone(r.Events), slices.Clone(r.Account)
	t.behind = append(t.behind, r)
}

// releaseBehind lets the held records go on, as no step of the clock has followed.
func (t *intake) releaseBehind() {
	for i, r := range t.behind {
		at := moment{end: r.End}
		if i > 0 {
			at = moment{}
		} else if t.order.isFarBehind(at, t.lateness) {
			t.skip(&r, t.order.latest)
			at = moment{}
		}
		t.admit(r, at)
	}
	t.behind = nil
}

func (t *intake) noteStep() {
	t.step = &clockStep{from: t.order.latest, to: t.behind[0].End, seen: time.Now()}
	t.behind, t.read = nil, t.sent
	if records := t.records.items(); len(records) > 0 {
		t.read = records[len(records)-1].Cursor
	}
}

// judgeAhead believes the record that came after a long gap, unless the next one contradicts it.
func (t *intake) judgeAhead(next moment) {
	var doubted order
	doubted.note(t.ahead)
	cameBack := doubted.isBehind(next, t.lateness) && !t.order.isBehind(next, t.lateness)
	precedesAll := t.order.latest == 0 && next.end-t.ahead.end > firstGap
	if !cameBack && !precedesAll {
		t.believeAhead()
		return
	}
	events := t.void(t.aheadAt)
	loss, matters := t.lossOf(events, next.end)
	clear(events)
	if matters {
		loss.Move(t.file.offset)
		events[0] = loss
	}
	t.observer.RowSkipped(t.file.path, t.aheadAt, errAbsurdTime)
	t.ahead = moment{}
}

// believeAhead lets the record after a long gap move the watermark.
func (s *stream) believeAhead() {
	s.order.note(s.ahead)
	s.ahead = moment{}
}

// admit puts a record in the buffer. One without a time goes with the record before it.
func (t *intake) admit(r source.Record, at moment) {
	t.push(r, t.file.offset, at, max(t.order.latest, t.ahead.end))
	for i := range r.Events {
		t.order.schedules = t.order.schedules || r.Events[i].Kind == event.Scheduled
	}
	if r.Position > t.reportedThrough {
		t.reportedThrough = r.Position
		t.report(&r)
	}
}

func (t *intake) report(r *source.Record) {
	t.count++
	if len(r.Account) > 0 {
		t.observer.Account(t.file.path, r.Account...)
	}
	switch {
	case r.Err != nil:
		t.observer.RowSkipped(t.file.path, r.Position, r.Err)
	case slices.ContainsFunc(r.Account, countsRows):
	case len(r.Events) > 0:
		t.used++
	default:
		t.ignored++
	}
}

func countsRows(entry account.Entry) bool { return entry.Kind == account.Rows }

// finish follows the last record of a read.
func (t *intake) finish() {
	t.reindex()
	t.observer.RowsRead(t.count)
	used, ignored := account.Used(account.Rows, float64(t.used)), account.Ignored(account.Rows, float64(t.ignored))
	t.observer.Account(t.file.path, used, ignored)
}

// releaseLast lets go of a record that lies behind, when no further one has come to judge it.
func (s *stream) releaseLast(settings *Settings, observer Observer) {
	t := intake{stream: s, lateness: settings.Lateness, observer: observer}
	t.releaseBehind()
	t.finish()
}
