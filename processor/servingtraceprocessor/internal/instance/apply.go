package instance

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// sweepInterval is how often requests are checked for their timeout. Sweeps fall
// on its multiples, so they do not depend on when the batches came.
const sweepInterval = int64(5 * time.Second)

func (in *Instance) apply(e *event.Event) {
	switch e.Kind {
	case event.Arrived:
		in.Requests.Arrive(e)
	case event.Noted:
		in.Requests.Note(e)
	case event.Dispatched:
		in.Requests.Dispatch(e)
	case event.Queued:
		in.Requests.Queue(e)
	case event.Ready:
		in.Requests.MakeReady(e)
	case event.Replied:
		in.reply(e)
	case event.Delivered:
		in.deliver(e)
	case event.LastDelivered:
		in.Requests.DeliverLast(e)
	case event.Ended:
		if !in.Requests.End(e) {
			in.tally.Unmatched++
		}
	case event.Responded:
		if !in.Requests.Respond(e) {
			in.tally.Unmatched++
		}
	case event.Profiled:
		in.profile(e)
	case event.Lost:
		in.Requests.LastLoss = e.End
	case event.Gap:
		in.Requests.MarkGap(event.Unknown)
		for _, engine := range in.Engines {
			if engine.Wrote(e) {
				engine.NoteGap()
			}
		}
	case event.Stage:
		if engine := in.engineOfWorker(e); engine != nil {
			in.tally.Unmatched += int64(engine.AddStage(e, in.listing(e)))
		} else {
			in.tally.Unmatched++
		}
	default:
		in.applyToScheduler(e, in.scheduler(e))
	}
	if e.End < in.Clock {
		in.tally.Late++
		in.Requests.MarkLate(e)
	}
	in.Clock = max(in.Clock, e.End)
	if in.NextSweep == 0 {
		in.NextSweep = (e.End/sweepInterval + 1) * sweepInterval
	}
	if limit := in.limits.MaxOpenRequests; in.Requests.Count() > limit {
		// A hundredth more, so that the search for the oldest is rare.
		in.tally.Evicted += int64(in.Requests.Evict(limit - limit/100))
	}
}

func (in *Instance) applyToScheduler(e *event.Event, index int) {
	engine := in.Engines[index]
	idle := engine.Idle(e)
	switch e.Kind {
	case event.Admitted:
		if e.Details != nil {
			engine.Rank = e.Details.Rank
		}
		in.Requests.Admit(e, index)
	case event.Preempted:
		in.Requests.Preempt(e, index)
	case event.Released:
		// No row gives the queues' lengths when a request ends.
		if left, ok := in.Requests.Release(e); !ok {
			engine.Load = nil
		} else if length, known := engine.Load.Get(left); known {
			engine.Load.Set(left, max(length-1, 0))
		}
	case event.Scheduled:
		in.list(e, index, engine.Schedule(e, in.Source), idle)
		in.Requests.NoteQueue(e, slices.ContainsFunc(in.Engines, func(other *steps.Engine) bool {
			return other.Process.PID == engine.Process.PID && other.Backlog()
		}))
	case event.Executed:
		if e.Members != nil {
			in.list(e, index, engine.Execute(e, in.Source), idle)
		} else if !engine.Return(e) {
			in.tally.CutSteps++
		}
	case event.HandedOver:
		in.list(e, index, engine.HandOver(e, in.Source), idle)
	case event.Load:
		for _, reading := range e.Figures {
			engine.Load.Set(reading.Figure, reading.Value)
		}
	default:
	}
}

// list gives a newly opened step, if there is one, its members.
func (in *Instance) list(e *event.Event, index int, step *steps.Step, idle int64) {
	if step != nil && in.Requests.Schedule(e, index, step, idle) {
		// The last readings are from before the gap.
		step.Load, in.Engines[index].Load = nil, nil
	}
}

// advance does what falls due up to a time, in the order of its deadlines.
func (in *Instance) advance(until int64) {
	for {
		due, next := int64(event.EndOfTime), (*steps.Engine)(nil)
		for _, engine := range in.Engines {
			if deadline := engine.Deadline(int64(in.limits.RequestTimeout)); deadline < due {
				due, next = deadline, engine
			}
		}
		closing, sweep := in.Requests.Deadline(), in.NextSweep
		if sweep == 0 {
			sweep = event.EndOfTime
		}
		switch first := min(due, closing, sweep); {
		case first > until || first == event.EndOfTime:
			return
		case first == due:
			in.settle(next)
		case first == closing:
			in.Requests.CloseNext()
		default:
			in.Requests.Expire(sweep - int64(in.limits.RequestTimeout))
			in.NextSweep += sweepInterval
			if in.Requests.Count() == 0 {
				in.NextSweep = 0
			}
		}
	}
}

func (in *Instance) settle(engine *steps.Engine) {
	step, outside := engine.Settle()
	in.tally.Unmatched += int64(outside)
	if step.Settled() {
		holds := func(id string) bool { return slices.Contains(step.Members, in.Requests.SerialOf(id)) }
		in.tally.Unmatched += int64(engine.ClaimRemote(step, holds))
		engine.Judge(step)
	}
	in.Requests.Settle(step, slices.Index(in.Engines, engine), func() bool {
		// Data-parallel ranks can wait for each other.
		return engine.NextIsSlow() && !slices.ContainsFunc(in.Engines, func(other *steps.Engine) bool {
			return other != engine && other.HeavyDuring(step)
		})
	})
	if step.Settled() {
		engine.Learn(step)
		in.output.Step(step, engine.Process)
	} else {
		in.tally.CutSteps++
	}
	engine.Recycle(step)
}
