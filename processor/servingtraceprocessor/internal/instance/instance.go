// Package instance applies one engine instance's events in order of their end,
// behind the watermark. Its clock is the events' own, so the same events give
// the same spans however they were batched and whenever they came.
package instance

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ranks"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/serverspan"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Environment is what the instances of one processor share.
type Environment struct {
	RequestTimeout  time.Duration
	MaxOpenRequests int
	MaxStalls       int
	SenderWait      time.Duration
	Omit            render.Omit
	Tally           *Tally
	// Journals is whether a save may store the batches in place of what they changed.
	Journals bool
	// Totals may be nil.
	Totals      *Totals
	ServerSpans *serverspan.Matcher
}

// Tally counts what did not become a span as it should have.
type Tally struct {
	// Late events came after later ones had been applied.
	Late int64
	// Unmatched events belong to no request or step.
	Unmatched int64
	// UnknownEvents are of a kind that a later version added.
	UnknownEvents int64
	// UnmatchedProfiles are profiled steps that fit no recorded step, or several.
	UnmatchedProfiles int64
	// CutSteps have no recorded start or result.
	CutSteps int64
	// Evicted requests were closed to stay within MaxOpenRequests.
	Evicted int64
	// UnpairedServerSpans got no phases, as their request may have been recorded.
	UnpairedServerSpans int64
	// UnseenWork counts the requests that worked, or were preempted, with no row to tell of it.
	UnseenWork int64
	// MissedBatches never came.
	MissedBatches int64
}

// Instance is the state of one engine instance.
type Instance struct {
	env Environment
	ids ids.Source
	// named is whether the configuration joined its processes, which then need not be related.
	named bool

	senders   senders
	resources resources
	pending   pending
	// clock is the end of the latest event applied.
	clock int64
	// nextSweep is when requests are next checked for their timeout, or zero.
	nextSweep int64

	schedulers schedulers
	requests   *requests.Tracker
	ranks      *ranks.Tracker
	cutOff     cutOff
	journal    journal

	// output is set while events are applied.
	output *render.Output
	// lastEvents is when a batch last held any.
	lastEvents time.Time
}

// New returns the instance that a batch is the first of.
func New(header event.Header, env Environment) *Instance {
	return newInstance(header.Shift, header.Instance != header.Sender, env)
}

func newInstance(shift int64, named bool, env Environment) *Instance {
	env.Totals = cmp.Or(env.Totals, &Totals{})
	in := &Instance{env: env, ids: ids.Source{Shift: shift}, named: named}
	in.senders = newSenders(env.SenderWait)
	in.resources = resources{}
	in.ranks = in.newRanks()
	in.requests = requests.NewTracker(requests.Environment{
		IDs:        in.ids,
		Watcher:    env.ServerSpans,
		MaxStalls:  env.MaxStalls,
		Emit:       in.emit,
		UnseenWork: &env.Tally.UnseenWork,
	})
	in.schedulers = newSchedulers(&steps.Environment{
		IDs:             in.ids,
		AwaitsRemote:    named,
		SerialOf:        in.requests.SerialOf,
		UnmatchedStages: &env.Tally.Unmatched,
	})
	return in
}

// Take adds a batch's events to those that are pending, unless it is a repeat. It returns ErrAhead, and takes
// nothing, if the batch must come again later. The batch's slice of events is in use until Work has been called.
func (in *Instance) Take(batch *event.Batch) error {
	if len(batch.Events) > 0 {
		in.lastEvents = time.Now()
	}
	from := in.senders.hear(batch)
	if batch.Sequence <= from.Sequence {
		return nil
	}
	if in.pending.count > maxPending && in.senders.isAhead(from) {
		return ErrAhead
	}
	resource, err := encodeResource(batch.Resource)
	if err != nil {
		return err
	}
	in.resources.note(batch.Events, resource)
	in.record(batch, resource)
	if missed := batch.Sequence - from.Sequence - 1; missed > 0 {
		in.env.Tally.MissedBatches += missed
		in.requests.MarkGap(event.Unknown)
	}
	in.env.Tally.UnknownEvents += batch.UnknownEvents
	in.senders.accept(batch.Header)
	if len(batch.Events) == 1 && batch.Events[0].Kind == event.ClockStepped {
		in.cutOff.stepping, in.cutOff.unsaved = true, true
	} else {
		in.pending.add(batch.Events)
	}
	return nil
}

// Abandon is told that no more events will come. Work then closes everything.
func (in *Instance) Abandon() {
	clear(in.senders.byName)
	in.Checkpoint()
}

// Work applies the events up to the watermark, and appends the spans that this completes to out. It stops
// when out has grown large, so that memory stays bounded, and then reports that it must be called again.
func (in *Instance) Work(out ptrace.Traces) (more bool) {
	in.output = render.NewOutput(out, in.resources.of)
	in.output.Omit = in.env.Omit
	defer func() {
		in.journal.noteWork(in.output.SpanCount(), more)
		in.output = nil
	}()
	defer in.pending.detach()
	if in.cutOff.stepping && !in.restartClock() {
		return true
	}
	if len(in.senders.byName) == 0 {
		return !in.applyThrough(event.EndOfTime) || !in.closeAll()
	}
	watermark, ok := in.senders.watermark()
	return ok && (!in.applyThrough(watermark) || !in.advance(watermark))
}

// outputFull bounds the spans of one call of Work: about 2.5 MB of memory.
func (in *Instance) outputFull() bool { return in.output.SpanCount() >= 2048 }

// applyThrough, like advance and closeAll, reports false if it stopped because the output is full.
func (in *Instance) applyThrough(watermark int64) (done bool) {
	for e := in.pending.first(); e != nil && e.End <= watermark; e = in.pending.first() {
		if !in.advance(e.End - 1) {
			return false
		}
		in.pending.removeFirst()
		in.apply(e)
	}
	return true
}

func (in *Instance) closeAll() (done bool) {
	for _, s := range in.schedulers.all {
		for s.HasOpenSteps() {
			in.settle(s)
		}
	}
	in.ranks.Close()
	return in.requests.CloseAll(in.outputFull)
}

// Ended reports whether nothing more is expected of it, and it holds nothing.
func (in *Instance) Ended() bool {
	return len(in.senders.byName) == 0 && in.pending.count == 0 && in.requests.Count() == 0
}

// IsVoidedBy reports whether a batch's receiver now reads again what it sent to this instance.
func (in *Instance) IsVoidedBy(origin event.Origin) bool { return in.senders.isVoidedBy(origin) }

// OpenRequests returns how many requests it holds.
func (in *Instance) OpenRequests() int { return in.requests.Count() }

// InFlight lists them.
func (in *Instance) InFlight() []requests.InFlight { return in.requests.InFlight() }

// Silence returns how long no sender has been heard, by the wall clock.
func (in *Instance) Silence() time.Duration { return time.Since(in.senders.lastHeard) }

// HasPassed reports whether every event up to a time has been applied.
func (in *Instance) HasPassed(at int64) bool { return in.clock >= at }

// IsReadingUpTo reports whether its clock has yet to reach a time, and is moving:
// it holds events back, or was sent some within a while.
func (in *Instance) IsReadingUpTo(at int64, within time.Duration) bool {
	return in.clock < at && (in.pending.count > 0 || time.Since(in.lastEvents) < within)
}
