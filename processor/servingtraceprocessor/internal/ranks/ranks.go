// Package ranks follows what each rank of a model recorded beside its stages: the tokens
// of its experts, and the operators on its device. It needs no scheduler.
package ranks

import (
	"cmp"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// sweepInterval is how often it looks for ranks that have fallen silent. Sweeps fall on its multiples.
	sweepInterval = int64(500 * time.Millisecond)
	// passWait is how long after a pass its sampling and its kernels may still end.
	passWait = int64(time.Second)
	// rowWait is how long rows of totals wait for those that follow them.
	rowWait = int64(10 * time.Second)
	// goneAfter is how long a rank must have been silent to be forgotten when another appears.
	goneAfter = int64(24 * time.Hour)
)

// Environment takes the results.
type Environment struct {
	Load func(*Rank, Load)
	// Pass gets the work of a forward pass that no scheduler knows of.
	Pass   func(*Rank, *Work)
	Totals *Totals
}

// Totals says what became of the input.
type Totals struct {
	// InSteps and OutsideSteps are the nanoseconds of operators.
	InSteps, OutsideSteps int64
	// Misshapen counts the rows of totals whose table is unlike their rank's others.
	Misshapen int64
}

// Rank is one worker.
type Rank struct {
	Process event.Process
	// Number and Device are event.Unknown until an event has shown them.
	Number, Device int64
	lastHeard      int64
	experts        experts
	device         device
}

// Tracker holds the ranks of one instance that have told of experts or operators.
type Tracker struct {
	env Environment
	// all is in order of host and pid.
	all      []*Rank
	byWorker map[steps.Worker]*Rank
	// nextSweep is zero while nothing waits.
	nextSweep int64
	operators map[string]kernel.Operator
	unsaved   bool
}

// NewTracker returns an empty tracker.
func NewTracker(env Environment) *Tracker {
	return &Tracker{env: env, byWorker: map[steps.Worker]*Rank{}, operators: map[string]kernel.Operator{}}
}

// Of returns the rank that recorded an event, which is new if the event is its first.
func (t *Tracker) Of(e *event.Event) *Rank {
	r := t.byWorker[steps.WorkerOf(e)]
	if r == nil {
		t.forget(func(other *Rank) bool { return e.End-other.lastHeard > goneAfter })
		r = &Rank{Process: *e.Process, Number: event.Unknown, Device: event.Unknown}
		t.add(r)
	}
	t.hear(r, e)
	return r
}

func (t *Tracker) add(r *Rank) {
	t.byWorker[r.worker()] = r
	t.all = append(t.all, r)
	slices.SortFunc(t.all, func(a, b *Rank) int {
		return cmp.Or(cmp.Compare(a.Process.Host, b.Process.Host), cmp.Compare(a.Process.PID, b.Process.PID))
	})
}

func (r *Rank) worker() steps.Worker { return steps.Worker{PID: r.Process.PID, Host: r.Process.Host} }

func (t *Tracker) hear(r *Rank, e *event.Event) {
	r.lastHeard, t.unsaved = max(r.lastHeard, e.End), true
	// A file of operators does not know the parent.
	r.Process.Parent = max(r.Process.Parent, e.Process.Parent)
	r.Process.Side = cmp.Or(r.Process.Side, e.Process.Side)
	t.nextSweep = cmp.Or(t.nextSweep, (e.End/sweepInterval+1)*sweepInterval)
}

// AddStage is told of every stage, and whether a scheduler has taken it. It reports whether the stage was of use.
func (t *Tracker) AddStage(e *event.Event, scheduled bool) bool {
	if len(t.all) == 0 {
		return false
	}
	r := t.byWorker[steps.WorkerOf(e)]
	if r == nil {
		return false
	}
	t.hear(r, e)
	switch {
	case e.Role.IsForward():
		r.experts.notePass(e.Members.First().ID)
		if e.Details != nil {
			r.Process.Rank = e.Details.Rank
		}
		t.closePass(r)
		if !scheduled && r.Device != event.Unknown {
			r.device.passStart, r.device.passEnd = e.Start, e.End
		}
	case e.Role == event.Sample && r.device.passEnd != 0:
		r.device.passEnd = e.End
	}
	return true
}

// Deadline returns when Sweep must be called, or event.EndOfTime.
func (t *Tracker) Deadline() int64 { return cmp.Or(t.nextSweep, event.EndOfTime) }

// Sweep gives out what has waited long enough.
func (t *Tracker) Sweep() {
	now := t.nextSweep
	t.nextSweep, t.unsaved = 0, true
	for _, r := range t.all {
		if now-r.device.passEnd >= passWait {
			t.closePass(r)
		}
		if now-r.lastHeard >= rowWait {
			t.releaseRows(r, 0)
		}
		if r.device.passEnd != 0 || len(r.experts.held) > 0 {
			t.nextSweep = now + sweepInterval
		}
	}
}

// Close gives out all that waits, and forgets every time. The totals stay, as the engine's do.
func (t *Tracker) Close() {
	for _, r := range t.all {
		t.closePass(r)
		t.releaseRows(r, 0)
	}
	for _, r := range t.all {
		t.discardKernels(r, len(r.device.kernels))
		r.device, r.lastHeard, t.unsaved = device{}, 0, true
		r.experts.counters[0].At, r.experts.counters[1].At = 0, 0
	}
	t.nextSweep = 0
}

func (t *Tracker) forget(gone func(*Rank) bool) {
	t.all = slices.DeleteFunc(t.all, func(r *Rank) bool {
		// Close has taken the time from ranks that may well go on.
		if r.lastHeard == 0 || !gone(r) {
			return false
		}
		delete(t.byWorker, r.worker())
		return true
	})
}
