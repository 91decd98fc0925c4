package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// member is a member of the step that is being scheduled.
type member struct {
	event.Member
	request    *Request
	continuity continuity
	// goesOn is whether it has only moved on by a token since the step before.
	goesOn bool
}

// Sequence says what a step's members show of the steps before it. Often they show neither.
type Sequence struct {
	// StepsMissed is whether earlier steps were certainly not recorded.
	StepsMissed bool
	// Doubtful is whether some may not have been.
	Doubtful bool
	// QueueingMissed is whether a request begins that was not seen to enter the queue. Others may be in it unseen.
	QueueingMissed bool
	// CompleteSince is a time since which all certainly were, or event.EndOfTime.
	CompleteSince int64
}

// Schedule adds a step's members to it and fills in its shape. The scheduler was silent for idle before it.
func (t *Tracker) Schedule(e *event.Event, scheduler int, step *steps.Step, idle int64) Sequence {
	cohort := &t.readList(e, scheduler, step).cohort
	if e.Process.Traits.MemberCounts == event.Lookups {
		nameWorkByLookups(t.members)
	}
	sequence := judgeSequence(t.members, step, e.Process.Traits.MayHavePaused(idle))
	if traits := e.Process.Traits; traits.UnmarkedEnds && traits.MayHavePaused(idle) && t.markSilence(e, scheduler) {
		sequence.Doubtful = true
	}
	if sequence.StepsMissed {
		t.MarkGap(scheduler)
	}
	sequence.QueueingMissed = !t.SeenQueueing
	for i := range t.members {
		m := &t.members[i]
		sequence.QueueingMissed = sequence.QueueingMissed || (m.continuity == first && m.request.Queued == 0)
		m.join(step)
	}
	if cohort.size > 0 {
		cohort.completeShape(&step.Shape)
	}
	for i := range t.members {
		if m := &t.members[i]; m.goesOn {
			cohort.admit(m.request)
		}
	}
	clear(t.members)

	if swapped, _ := step.Load.Get(measure.Swapped); swapped > 0 && !t.SeenPreemption && !t.UnrecordedPreemptions {
		t.UnrecordedPreemptions = true
		*t.env.UnseenWork++
	}
	return sequence
}

// judgeSequence sets each member's continuity. silent is whether the recording may have been paused just before.
func judgeSequence(members []member, step *steps.Step, silent bool) Sequence {
	since := int64(event.EndOfTime)
	for i := range members {
		if r := members[i].request; r.advancesByOne(&members[i].Member) {
			since = min(since, r.lastEntry().Began)
		}
	}
	silent = silent && since == event.EndOfTime
	var found [continuityCount]bool
	for i := range members {
		m := &members[i]
		m.continuity = m.request.continuityOf(&m.Member, step, silent)
		found[m.continuity] = true
	}
	// A member can sit out the steps that prefill others. Those others then give the missed steps away.
	if found[jumps] || found[doubtful] {
		// One member that jumps while another goes on says nothing certain of the scheduler.
		return Sequence{StepsMissed: found[jumps] && !found[follows], Doubtful: true, CompleteSince: event.EndOfTime}
	}
	return Sequence{CompleteSince: since}
}

func (m *member) join(step *steps.Step) {
	r := m.request
	if began := step.Began(); began != 0 {
		r.Began = min(r.Began, began)
	}
	afterGap := m.continuity == jumps || m.continuity == doubtful || (m.continuity == plausible && r.Missed.LastSteps)
	switch {
	case afterGap:
		r.missSteps()
		r.progress.Recomputing = r.progress.Admitted != 0
		r.progress.PreemptedAt = 0
	case r.Steps == 0:
		r.Scheduled, r.CachedTokens = step.Taken(), m.Computed
		if r.traits.MemberCounts == event.Lookups {
			r.Scheduled = step.HandOver
		}
		r.Missed.Anything = r.Missed.Anything || r.Scheduled == 0
	}
	r.revive()
	entry := r.addEntry(&m.Member, step, afterGap)

	r.addToShape(&step.Shape, entry)
	if entry.Prefill {
		r.linkFrom(step)
	}
}

func (r *Request) addToShape(shape *steps.Shape, entry *stepEntry) {
	shape.Requests++
	shape.Tokens = event.AddCounts(shape.Tokens, entry.Scheduled)
	if r.progress.Computed == event.Unknown {
		// Its length is worked out from its prompt and its steps.
		noPrompt := r.InputTokens == event.Unknown
		noChunk := entry.Prefill && entry.Yield == 0 && entry.Scheduled == event.Unknown
		shape.ContextUnknown = shape.ContextUnknown || noPrompt || noChunk || r.Missed.Steps || r.progress.Drafted
		joins := r.Steps == 1 || (entry.Joins && r.traits.MemberCounts == event.Lookups)
		shape.HasUnknownJoiner = shape.HasUnknownJoiner || (noPrompt && joins)
	}
	context := max(r.progress.Position, 0)
	if !entry.Prefill {
		shape.DecodeContext += context
		return
	}
	shape.PrefillRequests++
	shape.PrefillTokens = event.AddCounts(shape.PrefillTokens, entry.Scheduled)
	shape.PrefillContext += context
	if entry.Scheduled != event.Unknown {
		shape.PrefillAttention += entry.Scheduled * (context - entry.Scheduled/2)
	}
}

func (r *Request) linkFrom(step *steps.Step) {
	if len(step.Linked) < semconv.MaxLinks && !r.MayBeProbe {
		step.Linked = append(step.Linked, r.Ref)
	}
}
