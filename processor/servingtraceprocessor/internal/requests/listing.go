package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// keptListings is more than the surplus steps that an asynchronous scheduler
// runs after a request's last token.
const keptListings = 3

// progress is how far the scheduler has taken a request.
type progress struct {
	// Turn, Computed and Scheduled are from the last step that listed it.
	Turn, Computed, Scheduled int64
	// Context is the length of its prompt and output together.
	Context int64
	// Admitted is whether it left the queue in the pass under way.
	Admitted bool
	// Recomputing lasts from a preemption until it yields again.
	Recomputing bool
	// PreemptedAt is when it was put back in the queue, if it is there now.
	PreemptedAt int64
	// Yields counts its steps with output, and Deliveries those that the front end got.
	Yields, Deliveries int64
	// Drafted is whether a step checked draft tokens for it.
	Drafted bool
	// Overlapped is whether its steps were scheduled ahead.
	Overlapped bool
	// BeganDecoding is whether the first step seen of it came after its first token.
	BeganDecoding bool
}

// listing is a request's part in one step.
type listing struct {
	Step      ids.Ref
	Prefill   bool
	Scheduled int64
	// Yield numbers its steps with output from 1, and is zero on the others.
	Yield int64
	// Tokens is the length of its output after a step that yields.
	Tokens int64
	// Start and End are those of execute_model, once the step has settled.
	Start, End int64
	// Closed is whether the step has settled or was given up.
	Closed bool
}

// continues reports whether a step follows directly on the last one that listed the request.
func (r *Request) continues(m event.Member) bool {
	p := &r.Progress
	if m.Turn != event.Unknown && m.Turn != p.Turn+1 {
		return false
	}
	// Rejected drafts make it advance by less than was scheduled.
	return p.Recomputing || m.Computed == event.Unknown || (m.Computed > p.Computed && m.Computed <= p.Computed+p.Scheduled)
}

// list adds the request to a step that has just been scheduled.
func (r *Request) list(m event.Member, step *steps.Step) listing {
	p := &r.Progress
	if m.Prompt != event.Unknown {
		r.InputTokens = m.Prompt
	}
	if p.PreemptedAt != 0 {
		r.addDetail(Detail{Kind: Preemption, Start: p.PreemptedAt, End: max(p.PreemptedAt, step.Began())})
	}
	l := listing{Step: step.Ref, Scheduled: m.Scheduled, Tokens: event.Unknown}
	context := max(p.Context, m.Prompt)
	l.Prefill = p.Recomputing || m.Computed < m.Prompt
	reached := m.Computed + 1
	if l.Prefill {
		reached = m.Computed + m.Scheduled
	} else if m.Scheduled > 1 {
		p.Drafted = true
	}
	if !l.Prefill || reached >= context {
		p.Yields++
		l.Yield, p.Context, p.Recomputing = p.Yields, reached+1, false
		if m.Prompt != event.Unknown {
			l.Tokens = p.Context - m.Prompt
		}
	}
	if r.Steps == 0 {
		p.BeganDecoding = m.Prompt == event.Unknown || reached > m.Prompt
	}
	r.Steps++
	r.Gaps.Tail = false
	p.Turn, p.Computed, p.Scheduled, p.Admitted, p.PreemptedAt = m.Turn, m.Computed, m.Scheduled, false, 0

	for len(r.Recent) >= keptListings && r.Recent[0].Closed {
		r.fold(r.Recent[0])
		r.Recent = slices.Delete(r.Recent, 0, 1)
	}
	r.Recent = append(r.Recent, l)
	return l
}

// settle gives a step's times to the request's listing in it.
func (r *Request) settle(step *steps.Step) {
	for i := range r.Recent {
		if l := &r.Recent[i]; l.Step == step.Ref {
			l.Start, l.End, l.Closed = step.Start, step.End, true
			r.Progress.Overlapped = r.Progress.Overlapped || step.Overlapped
			r.Seen = max(r.Seen, step.End)
		}
	}
}

func (r *Request) inFlight() bool {
	return slices.ContainsFunc(r.Recent, func(l listing) bool { return !l.Closed })
}

// fold adds a step that is known not to be surplus to the request's totals.
func (r *Request) fold(l listing) {
	if l.End == 0 {
		r.missSteps()
		return
	}
	if l.Prefill && r.LastToken == 0 && !r.Progress.BeganDecoding {
		r.addDetail(Detail{Kind: PrefillStep, Start: l.Start, End: l.End, Step: l.Step, Tokens: l.Scheduled})
	}
	r.LastWork = l.End
	if l.Yield == 0 {
		return
	}
	if l.Yield == 1 && l.Tokens == 1 {
		r.FirstToken = l.End
	}
	r.LastToken, r.Tokens, r.ExtraTokens = l.End, l.Tokens, 0
	if !l.Prefill {
		r.ExtraTokens = l.Scheduled - 1
	}
}

// foldRest folds the last steps, and leaves out those after the last token.
func (r *Request) foldRest() {
	rest := r.Recent[:r.withoutSurplus()]
	if !r.ended() {
		// The steps in flight when the recording ended.
		for len(rest) > 0 && rest[len(rest)-1].End == 0 {
			rest = rest[:len(rest)-1]
		}
	} else if len(rest) > 0 && rest[len(rest)-1].End == 0 {
		r.Gaps.Tail = true
	}
	for _, l := range rest {
		r.fold(l)
	}
	r.Recent = nil
}

// withoutSurplus returns how many of the recent steps count. The n-th output
// that the front end got comes from the n-th step that yields. Where that count
// is incomplete, a step that ended after the request did is surplus.
func (r *Request) withoutSurplus() int {
	if !r.Progress.Overlapped || !r.ended() {
		return len(r.Recent)
	}
	if r.Responded != 0 && !r.Gaps.Steps {
		if at := slices.IndexFunc(r.Recent, func(l listing) bool { return l.Yield == r.Progress.Deliveries }); at >= 0 {
			return at + 1
		}
	}
	end := r.Released
	if end == 0 {
		end = r.Responded
	}
	count := len(r.Recent)
	for count > 1 && (r.Recent[count-1].End == 0 || r.Recent[count-1].End > end) {
		count--
	}
	return count
}
