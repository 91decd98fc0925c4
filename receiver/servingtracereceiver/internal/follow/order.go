package follow

import (
	"cmp"
	"slices"
	"time"
)

const (
	// threadJitter is how far out of order one thread's records can be.
	threadJitter = int64(100 * time.Millisecond)
	// farBehind is how much more than the lateness a record may trail other threads' and still be merely late.
	farBehind = int64(5 * time.Second)
	// longGap is the silence after which a record's time is believed only once something confirms it.
	longGap = int64(2 * time.Second)
	// maxThreads bounds the threads that are remembered of one stream.
	maxThreads = 16
)

// order is how far a stream's times have come since its clock last stepped back.
type order struct {
	latest  int64
	threads []threadTime
	// schedules is whether the stream has told of a scheduling pass.
	schedules bool
}

type threadTime struct {
	id, latest int64
	// beforeStep is whether it has yet to show a step of the clock that another thread has shown.
	beforeStep bool
}

// moment is a record's time, and its thread or zero.
type moment struct{ end, thread int64 }

func (o *order) clone() order {
	return order{latest: o.latest, threads: slices.Clone(o.threads), schedules: o.schedules}
}

func (o *order) thread(id int64) *threadTime {
	for i := range o.threads {
		if o.threads[i].id == id {
			return &o.threads[i]
		}
	}
	return nil
}

func (o *order) note(m moment) {
	o.latest = max(o.latest, m.end)
	if m.thread == 0 {
		return
	}
	switch known := o.thread(m.thread); {
	case known == nil:
		if len(o.threads) == maxThreads {
			slices.SortStableFunc(o.threads, func(a, b threadTime) int { return cmp.Compare(b.latest, a.latest) })
			o.threads = o.threads[:maxThreads-1]
		}
		o.threads = append(o.threads, threadTime{id: m.thread, latest: m.end})
	case known.beforeStep:
		*known = threadTime{id: m.thread, latest: m.end}
	default:
		known.latest = max(known.latest, m.end)
	}
}

// isBehind reports whether a record ends too early to follow the others on one clock.
func (o *order) isBehind(m moment, lateness time.Duration) bool {
	if known := o.thread(m.thread); known != nil && !known.beforeStep && m.end < known.latest-threadJitter {
		return true
	}
	return o.isFarBehind(m, lateness)
}

func (o *order) isFarBehind(m moment, lateness time.Duration) bool {
	return m.end < o.latest-int64(lateness)-farBehind
}

// isFromBeforeStep reports whether a record was stamped just before the clock's
// last step, and reached the file after another thread's later ones.
func (o *order) isFromBeforeStep(m moment) bool {
	known := o.thread(m.thread)
	if known == nil || !known.beforeStep || o.latest == 0 {
		return false
	}
	nearStep := known.latest-longGap < m.end && m.end < known.latest+longGap
	return nearStep && m.end > o.latest+threadJitter
}

// restart begins again after a step of the clock, which this stream may have shown itself.
func (o *order) restart(shown bool) {
	if !shown {
		o.threads = nil
	}
	for i := range o.threads {
		o.threads[i].latest, o.threads[i].beforeStep = o.latest, true
	}
	o.latest = 0
}
