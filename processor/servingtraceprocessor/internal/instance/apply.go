package instance

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// apply gives an event to the requests or to its scheduler, and moves the clock.
func (in *Instance) apply(e *event.Event) {
	in.env.Totals.Events++
	if !in.dispatch(e) {
		in.env.Tally.Unmatched++
	}
	if e.End < in.clock {
		in.env.Tally.Late++
		in.requests.MarkLate(e)
	}
	in.clock = max(in.clock, e.End)
	in.planSweep(e.End)
	if limit := in.env.MaxOpenRequests; in.requests.Count() > limit {
		// A hundredth more, so that the search for the oldest is rare.
		in.env.Tally.Evicted += int64(in.requests.Evict(limit - limit/100))
	}
}

// dispatch reports false for an event that belongs to no request or scheduler.
func (in *Instance) dispatch(e *event.Event) (matched bool) {
	if e.Process.Traits.RanksRepeat && in.isRepeat(e) {
		return true
	}
	switch e.Kind {
	case event.Announced:
		in.requests.Announce(e)
	case event.Forwarded:
		in.requests.Forward(e)
	case event.Arrived:
		in.requests.Arrive(e)
	case event.Noted:
		in.requests.Note(e)
	case event.Dispatched:
		in.requests.Dispatch(e)
	case event.Queued:
		in.queue(e)
	case event.LookedUp:
		in.requests.LookUp(e)
	case event.Ready:
		in.requests.MakeReady(e)
	case event.Admitted:
		in.admit(e)
	case event.Preempted:
		in.requests.Preempt(e, in.writerOf(e).ID)
	case event.Load:
		in.writerOf(e).SetLoad(e.Values)
	case event.Scheduled:
		in.schedule(e)
	case event.Executed, event.HandedOver:
		in.execute(e)
	case event.Collected:
		if !in.writerOf(e).Collect(e) {
			in.env.Tally.CutSteps++
			in.requests.MissStep(e)
		}
	case event.Yielded:
		in.requests.Yield(e)
	case event.Stage:
		return in.addStage(e)
	case event.Profiled:
		in.addProfile(e)
	case event.RankProfiled:
		in.addRankProfile(e)
	case event.ExpertsCounted:
		in.ranks.Count(e)
	case event.ExpertsPlaced:
		in.placeExperts(e)
	case event.KernelRan, event.Communicated:
		in.ranks.AddOperator(e)
	case event.Replied:
		in.reply(e)
	case event.Delivered:
		in.deliver(e)
	case event.LastDelivered:
		in.requests.DeliverLast(e)
	case event.Released:
		in.release(e)
	case event.Ended:
		return in.requests.End(e)
	case event.Responded:
		return in.respond(e)
	case event.Answered:
		return in.answer(e)
	case event.OutputLost:
		in.requests.NoteOutputLoss(e)
	case event.Gap:
		in.noteGap(e)
	default:
		in.env.Tally.UnknownEvents++ // A later version stored it.
	}
	return true
}

func (in *Instance) queue(e *event.Event) {
	if e.Process.Traits.Requeues {
		s := in.writerOf(e)
		s.JustQueued = true
		if in.requests.Requeue(e, s.ID, s.Awaited()) {
			return
		}
	}
	in.requests.Queue(e)
}

func (in *Instance) answer(e *event.Event) (matched bool) {
	r := in.requests.Answer(e)
	if r != nil && r.Steps == 0 && r.Queued != 0 {
		// It was aborted in the queue, of whose new length no row tells.
		if s := in.schedulerOfProcess(steps.Worker{PID: r.PID, Host: r.Host}); s != nil {
			s.changing().ShortenQueue(measure.Waiting)
		}
	}
	return r != nil
}

func (in *Instance) admit(e *event.Event) {
	s := in.writerOf(e)
	if e.Details != nil {
		s.Rank = e.Details.Rank
	}
	s.ForgetWaiting()
	in.requests.Admit(e, s.ID)
}

func (in *Instance) schedule(e *event.Event) {
	in.cutOff.age(e.End)
	s := in.writerOf(e)
	idle := s.Idle(e)
	in.addMembers(e, s, s.Schedule(e), idle)
	// The schedulers of one process share what is known of its queue.
	backlog := slices.ContainsFunc(in.schedulers.all, func(other *scheduler) bool {
		return other.sharesProcessWith(s) && other.HasBacklog()
	})
	in.requests.NoteQueue(e, backlog)
}

func (in *Instance) execute(e *event.Event) {
	s := in.writerOf(e)
	idle := s.Idle(e)
	var opened *steps.Step
	switch {
	case e.Kind == event.HandedOver:
		opened = s.HandOver(e)
	case e.Members != nil:
		opened = s.Execute(e)
	case !s.Return(e):
		in.env.Tally.CutSteps++
	}
	if opened != nil {
		in.addMembers(e, s, opened, idle)
	}
}

// addMembers gives a newly opened step its members.
func (in *Instance) addMembers(e *event.Event, s *scheduler, step *steps.Step, idle int64) {
	sequence := in.requests.Schedule(e, s.ID, step, idle)
	s.NoteNoStepMissed(sequence.CompleteSince, e.End)
	if decodes := step.Shape.PrefillRequests < step.Shape.Requests; decodes || sequence.Doubtful {
		s.AssumePause()
	}
	if sequence.Doubtful {
		s.DoubtResults()
	}
	s.CheckLoad(step)
	if sequence.QueueingMissed && e.Process.Traits.Requeues {
		step.Load.Delete(measure.Waiting)
	}
	if sequence.QueueingMissed {
		s.ForgetLoad()
	}
	if sequence.StepsMissed {
		// The last readings are from before the gap.
		step.Load = nil
		s.ForgetLoad()
	}
}

func (in *Instance) addStage(e *event.Event) (matched bool) {
	if e.Role == event.Anywhere {
		in.env.Totals.CustomStages++
	}
	s := in.schedulerOfWorker(e)
	if s != nil {
		s.AddStage(e)
	}
	return in.ranks.AddStage(e, s != nil) || s != nil
}

func (in *Instance) release(e *event.Event) {
	s := in.writerOf(e)
	s.RecordsReleases = true
	if queue, known := in.requests.Release(e); known {
		s.ShortenQueue(queue)
	} else {
		s.ForgetLoad()
	}
}

// respond also explains a silence in a request's last step, which no further step may follow.
func (in *Instance) respond(e *event.Event) (matched bool) {
	if !in.requests.Respond(e) {
		return false
	}
	if r, lastStep := in.requests.EndedWithLastStep(e.Name); r != nil {
		if s := in.schedulers.withID(r.Scheduler); s != nil {
			s.NoteNoStepMissed(lastStep, r.Released)
		}
	}
	return true
}

func (in *Instance) noteGap(e *event.Event) {
	in.requests.LastGap = e.End
	in.requests.MarkGap(event.Unknown)
	for _, s := range in.schedulers.all {
		if s.Wrote(e) {
			s.changing().NoteGap()
		}
	}
}
