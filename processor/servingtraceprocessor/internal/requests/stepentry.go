package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// keptEntries is more than the surplus steps that an asynchronous scheduler
// runs after a request's last token.
const keptEntries = 3

// progress is how far the scheduler has taken a request.
type progress struct {
	// LastCount is its step index or output length in the last step that listed it.
	// Computed and Scheduled are from that step too.
	LastCount, Computed, Scheduled int64
	// Context is the length of its prompt and output together.
	Context int64
	// Position is how much of that is in the KV cache after its last step, and Furthest the most that ever was.
	Position, Furthest int64
	// Running is whether it is in its scheduler's list of running requests.
	Running bool
	// Admitted is when it left the queue, if no step has listed it since.
	Admitted int64
	// PreemptedAt is when it was put back in the queue, if it is there now.
	PreemptedAt int64
	// Recomputing lasts from a preemption until it yields again.
	Recomputing bool
	// Yields counts its steps with output, and Deliveries those that the front end got.
	Yields, Deliveries int64
	// EarlyDeliveries counts the outputs that named it before any of its steps was seen.
	EarlyDeliveries int64
	// Drafted is whether a step checked draft tokens for it.
	Drafted bool
	// Overlapped is whether its steps were scheduled ahead.
	Overlapped bool
	// BeganDecoding is whether the first step seen of it came after its first token.
	BeganDecoding bool
	// LookedUp is whether its prompt was looked up in the cache since its last step.
	LookedUp bool
	// CachedShare is what the last lookup before its first step found, if HasCachedShare.
	CachedShare    float64
	HasCachedShare bool
	// SatOut is whether a step that only prefills was scheduled while its own last one ran.
	SatOut bool
	// EndIsMarked is whether an event.Ended would show it if its last step had ended it.
	EndIsMarked bool
}

// stepEntry is a request's part in one step.
type stepEntry struct {
	entryFacts
	// delay is what others cost the request in this step and just before it, or nil.
	delay *delay
}

type entryFacts struct {
	Step    ids.Ref
	Prefill bool
	// Scheduled is how many of its tokens the step works on, or event.Unknown.
	Scheduled int64
	// Redone is how many of those had been computed before a preemption.
	Redone int64
	// Began is the start of the step's scheduling pass.
	Began int64
	// PreemptedAt is when the request was put back in the queue before this step, or zero.
	PreemptedAt int64
	// Yield numbers its steps with output from 1, and is zero on the others.
	Yield int64
	// Tokens is the length of its output after a step that yields, or event.Unknown.
	Tokens int64
	// Settled is whether the step has settled. Start and End are then those of execute_model, if it has a result.
	Settled    bool
	Start, End int64
	// AfterGap is whether steps before it were not recorded.
	AfterGap bool
	// Joins is whether it is the request's first step, or its first that decodes.
	Joins bool
	// Shared is whether it decoded beside a prefill whose cost is not known.
	Shared bool
	// Ahead is how long before Start the workers were already busy with it.
	Ahead int64
	// ExtraYield is the tokens that the step is recorded to have given it, less one.
	ExtraYield int64
	// Position is how much of its context is in the KV cache after the step.
	Position int64
}

// addEntry adds the request to a step that has just been scheduled. The result is valid until the next call.
func (r *Request) addEntry(m *event.Member, step *steps.Step, afterGap bool) *stepEntry {
	entry := stepEntry{entryFacts: entryFacts{
		Step: step.Ref, Began: cmp.Or(step.Began(), step.LastEvent),
		Scheduled: m.Scheduled, Tokens: event.Unknown, AfterGap: afterGap,
	}}
	if r.traits.MemberCounts == event.Positions {
		r.classifyByPosition(m, &entry)
	} else {
		r.classifyByWork(m, &entry)
	}
	p := &r.progress
	entry.PreemptedAt, entry.Position = p.PreemptedAt, p.Position
	entry.Joins = !afterGap && (r.Steps == 0 || (!entry.Prefill && entry.Yield == 2))
	if entry.Prefill && r.Preemptions > 0 && m.Scheduled != event.Unknown {
		from := p.Position - m.Scheduled
		entry.Redone = min(max(p.Furthest+1-from, 0), m.Scheduled)
	}

	r.Steps++
	r.Missed.LastSteps = false
	p.Furthest = max(p.Furthest, p.Position)
	p.LastCount = max(m.StepIndex, m.OutputLength)
	p.Computed, p.Scheduled = m.Computed, m.Scheduled
	p.Admitted, p.PreemptedAt = 0, 0

	for len(r.recent) >= keptEntries && r.recent[0].Settled {
		r.addToTotals(&r.recent[0])
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.recent = append(r.recent, entry)
	return r.lastEntry()
}

// lastEntry returns the request's part in its latest step, or nil.
func (r *Request) lastEntry() *stepEntry {
	if len(r.recent) == 0 {
		return nil
	}
	return &r.recent[len(r.recent)-1]
}

// entryOf returns the request's unsettled part in a step, or nil. A step that lists it twice has two.
// For a member of a cohort it is the stand-in's, whose counts are not the member's.
func (r *Request) entryOf(step *steps.Step) *stepEntry {
	if r.membership != nil {
		r = r.membership.cohort.standIn
	}
	for i := len(r.recent) - 1; i >= 0; i-- {
		if r.recent[i].Step.Span == step.Ref.Span && !r.recent[i].Settled {
			return &r.recent[i]
		}
	}
	return nil
}

// positionAt returns how much it had in the KV cache during a step. Later steps may have been scheduled since.
func (r *Request) positionAt(step *steps.Step) int64 {
	if m := r.membership; m != nil {
		return m.cohort.standIn.positionAt(step) + m.lead
	}
	for i := len(r.recent) - 1; i >= 0; i-- {
		if entry := &r.recent[i]; entry.Began <= step.Began() && entry.Position != 0 {
			return entry.Position
		}
	}
	return r.progress.Position
}

// inFlight reports whether one of its steps has yet to settle.
func (r *Request) inFlight() bool {
	return slices.ContainsFunc(r.recent, func(entry stepEntry) bool { return !entry.Settled })
}
