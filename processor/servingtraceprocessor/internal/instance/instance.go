// Package instance applies one engine instance's events in order of their end,
// behind the watermark. Its clock is the events' own, so the same events give
// the same spans however they were batched and whenever they came.
package instance

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/serverspan"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Limits bounds what an instance holds, and for how long.
type Limits struct {
	RequestTimeout  time.Duration
	MaxOpenRequests int
	SenderWait      time.Duration
}

// Tally counts what did not become a span as it should have.
type Tally struct {
	// Late events came after later ones had been applied.
	Late int64
	// Unmatched events belong to no request or step.
	Unmatched int64
	// UnmatchedProfiles are profiled steps that fit no recorded step, or several.
	UnmatchedProfiles int64
	// CutSteps have no recorded start or result.
	CutSteps int64
	// Evicted requests were closed to stay within MaxOpenRequests.
	Evicted int64
	// UnpairedNatives are native spans that got no phases, as their request may have been recorded.
	UnpairedNatives int64
	// Unseen requests did work, or were preempted, with no row to tell of it.
	Unseen int64
	// MissedBatches never came.
	MissedBatches int64
}

// Instance is the state of one engine instance. It is stored: see
// store.Version before changing it. Call Attach before use.
type Instance struct {
	Source ids.Source
	// Named is whether the configuration joined its processes, which then need not be kin.
	Named   bool
	Senders map[string]*sender
	// Resources holds each host's resource attributes as OTLP.
	Resources map[string][]byte
	// Pending holds the events that are ahead of the watermark, in order.
	Pending event.Queue
	// Clock is the end of the latest event applied.
	Clock int64
	// NextSweep is when requests are next checked for their timeout.
	NextSweep int64
	// Gathering is how long it has waited for its senders to show up.
	Gathering time.Duration

	Engines []*steps.Engine
	// Workers and ReplyThreads give the index of the engine that each belongs to, where an event showed it.
	Workers      map[steps.Worker]int
	ReplyThreads map[int64]int
	Requests     requests.Tracker

	limits    Limits
	tally     *Tally
	output    *render.Output
	lastHeard time.Time
	// lastEvents is when a batch last held any.
	lastEvents time.Time
}

// Attach prepares a new or loaded instance.
func (in *Instance) Attach(limits Limits, tally *Tally, natives *serverspan.Ledger) {
	in.limits, in.tally, in.lastHeard = limits, tally, time.Now()
	// A stored map that was empty comes back as nil.
	in.Senders, in.Resources = orEmpty(in.Senders), orEmpty(in.Resources)
	in.Workers, in.ReplyThreads = orEmpty(in.Workers), orEmpty(in.ReplyThreads)
	natives.Forget(in.Clock)
	in.Requests.Attach(in.Source, natives, func(r *requests.Request) {
		in.tally.Unseen += in.Requests.TakeUnseen()
		in.output.Request(r)
	})
}

func orEmpty[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return m
}

// Receive takes a batch and appends the spans that it completes to out. It
// returns ErrAhead, and takes nothing, if the batch must come again later.
func (in *Instance) Receive(batch *event.Batch, out ptrace.Traces) error {
	fresh, err := in.admit(batch)
	if fresh {
		if err := in.noteResource(batch); err != nil {
			return err
		}
		in.Pending = append(in.Pending, batch.Events...)
		sortEvents(in.Pending)
	}
	if len(batch.Events) > 0 {
		in.lastEvents = time.Now()
	}
	if len(in.Senders) == 0 {
		in.End(out)
	} else if watermark, ok := in.watermark(); ok {
		in.output = render.NewOutput(out, in.resource)
		in.applyThrough(watermark)
		in.advance(watermark)
	}
	in.output = nil
	return err
}

// End applies what is pending and closes everything, as no more events will come.
func (in *Instance) End(out ptrace.Traces) {
	in.output = render.NewOutput(out, in.resource)
	in.applyThrough(event.EndOfTime)
	for _, engine := range in.Engines {
		for len(engine.Open) > 0 {
			in.settle(engine)
		}
	}
	in.Requests.CloseAll()
	clear(in.Senders)
}

// Ended reports whether nothing more is expected of it.
func (in *Instance) Ended() bool { return len(in.Senders) == 0 }

// Silence returns how long no sender has been heard, by the wall clock.
func (in *Instance) Silence() time.Duration { return time.Since(in.lastHeard) }

// Busy reports whether it holds events back, or was sent some within a time.
func (in *Instance) Busy(within time.Duration) bool {
	return len(in.Pending) > 0 || time.Since(in.lastEvents) < within
}

// sortEvents keeps one process's events with one time in the order of their rows.
// It sorts small keys, since a stable sort moves the events themselves many times.
func sortEvents(events []event.Event) {
	type key struct {
		end  int64
		from int
	}
	keys := make([]key, len(events))
	for i := range events {
		keys[i] = key{events[i].End, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		p, q := events[a.from].Process, events[b.from].Process
		return cmp.Or(cmp.Compare(p.Host, q.Host), cmp.Compare(p.PID, q.PID), cmp.Compare(a.from, b.from))
	})
	// Each cycle of the permutation is walked once.
	for start := range keys {
		held, at := events[start], start
		for keys[at].from != start {
			next := keys[at].from
			events[at], keys[at].from = events[next], at
			at = next
		}
		events[at], keys[at].from = held, at
	}
}

func (in *Instance) applyThrough(watermark int64) {
	count := 0
	for ; count < len(in.Pending) && in.Pending[count].End <= watermark; count++ {
		e := &in.Pending[count]
		in.advance(e.End - 1)
		in.apply(e)
	}
	in.Pending = slices.Delete(in.Pending, 0, count)
}

func (in *Instance) noteResource(batch *event.Batch) error {
	var encoded []byte
	var last *event.Process
	for i := range batch.Events {
		if batch.Events[i].Process == last {
			continue
		}
		if last = batch.Events[i].Process; encoded == nil {
			traces := ptrace.NewTraces()
			batch.Resource.CopyTo(traces.ResourceSpans().AppendEmpty().Resource().Attributes())
			var err error
			if encoded, err = new(ptrace.ProtoMarshaler).MarshalTraces(traces); err != nil {
				return err
			}
		}
		in.Resources[last.Host] = encoded
	}
	return nil
}

func (in *Instance) resource(host string) pcommon.Map {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(in.Resources[host])
	if err != nil || traces.ResourceSpans().Len() == 0 {
		return pcommon.NewMap()
	}
	return traces.ResourceSpans().At(0).Resource().Attributes()
}
