package instance

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// cutOffFor is how long after a step of the clock the rest of a request is still recognized.
const cutOffFor = int64(time.Hour)

// The parts of a request's beginning. It has each only once.
const (
	hasArrival uint8 = 1 << iota
	hasQueueing
)

// cutOff remembers the requests that went out at a step of the clock. The engine
// goes on with them, and what it then records must not count as a second request.
type cutOff struct {
	// beginnings says by id how much of its beginning each had.
	beginnings map[string]uint8
	// until is when they are forgotten. It is zero before the first pass after the step.
	until int64
	// stepping is set from the word of a step back until everything is closed, and expiring while a silence closes requests.
	stepping, expiring bool
	unsaved            bool
}

// restartClock closes all that is open, since no duration can be measured
// across a step. It reports false if it stopped because the output is full.
func (in *Instance) restartClock() (done bool) {
	// The requests that have ended go out whole.
	if !in.applyThrough(event.EndOfTime) || !in.advance(in.clock+int64(event.Linger)) {
		return false
	}
	in.requests.MarkGap(event.Unknown)
	if !in.closeAll() {
		return false
	}
	for _, s := range slices.Clone(in.schedulers.all) {
		in.forget(s)
	}
	in.requests.ForgetTimes()
	in.clock, in.nextSweep = 0, 0
	in.cutOff.stepping, in.cutOff.unsaved = false, true
	return true
}

func (in *Instance) emit(r *requests.Request) {
	var beginning uint8
	if r.Arrival != 0 {
		beginning |= hasArrival
	}
	if r.Queued != 0 {
		beginning |= hasQueueing
	}
	earlier, wasCut := in.cutOff.beginnings[r.ID]
	if in.cutOff.stepping || in.cutOff.expiring {
		in.cutOff.add(r.ID, earlier|beginning)
	}
	isRest := wasCut && earlier&beginning == 0 && beginning != hasArrival|hasQueueing
	if !isRest {
		in.countRequest(r)
		in.output.Request(r, in.schedulers.rankOf(r.Scheduler))
	}
}

func (c *cutOff) add(id string, beginning uint8) {
	if c.beginnings == nil {
		c.beginnings = map[string]uint8{}
	}
	c.beginnings[id] = beginning
	c.until, c.unsaved = 0, true
}

// age is told the time of each scheduling pass.
func (c *cutOff) age(now int64) {
	switch {
	case len(c.beginnings) == 0:
	case c.until == 0:
		c.until, c.unsaved = now+cutOffFor, true
	case now > c.until:
		c.beginnings, c.unsaved = nil, true
	}
}

func (c *cutOff) restore(record state.Record) error {
	part, ok := record[stored.CutOffPart]
	if !ok {
		return nil
	}
	var saved stored.CutOff
	err := part.Decode(&saved)
	c.beginnings, c.until, c.stepping = saved.Beginnings, saved.Until, saved.Stepping
	return err
}
