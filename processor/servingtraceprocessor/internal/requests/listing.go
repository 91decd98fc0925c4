package requests

import (
	"cmp"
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
	// Position is how much of that is in the KV cache after its last step, and Furthest the most that ever was.
	Position, Furthest int64
	// Running is whether its engine lists it among those that sit out a prefill, and SatOut what that has cost it since its last step.
	Running bool
	SatOut  *delay
	// EarlyDeliveries counts the outputs that named it before any of its steps was seen.
	EarlyDeliveries int64
	// Admitted is when it left the queue, if no step has listed it since.
	Admitted int64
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
	// Began is the start of the step's scheduling pass.
	Began int64
	// PreemptedAt is when the request was put back in the queue before this step, or zero.
	PreemptedAt int64
	// Yield numbers its steps with output from 1, and is zero on the others.
	Yield int64
	// Tokens is the length of its output after a step that yields.
	Tokens int64
	// Start and End are those of execute_model, once the step has settled.
	Start, End int64
	// Closed is whether the step has settled or was given up.
	Closed bool
	// AfterGap is whether steps before it were not recorded.
	AfterGap bool
	// Joins is whether it is the request's first step, or its first that decodes.
	Joins bool
	// Unsplit is whether it decoded beside a prefill whose cost is not known.
	Unsplit bool
	// Redone is how many of its tokens had been computed before a preemption.
	Redone int64
	Delay  *delay
}

// classifyCounted works out a step's part in a request from its token counts.
func (r *Request) classifyCounted(m event.Member, l *listing) {
	p := &r.Progress
	if m.Prompt != event.Unknown {
		r.InputTokens = m.Prompt
	}
	l.Prefill, p.Position = p.Recomputing || m.Computed < m.Prompt, m.Computed+m.Scheduled
	reached := m.Computed + 1
	if l.Prefill {
		reached = m.Computed + m.Scheduled
	} else if m.Scheduled > 1 {
		p.Drafted = true
	}
	if !l.Prefill || reached >= max(p.Context, m.Prompt) {
		p.Yields++
		l.Yield, p.Context, p.Recomputing = p.Yields, reached+1, false
		if m.Prompt != event.Unknown {
			l.Tokens = p.Context - m.Prompt
		}
	}
	if r.Steps == 0 {
		p.BeganDecoding = m.Prompt == event.Unknown || reached > m.Prompt
	}
}

// classifyNamed is for a source that names the work and gives no positions.
func (r *Request) classifyNamed(m event.Member, l *listing) {
	p := &r.Progress
	if r.Steps == 0 && r.Ready != 0 {
		m.Work = event.Decoding // Its first step has turn 0, like a chunk.
	}
	l.Prefill = m.Work != event.Decoding
	if r.Steps == 0 {
		p.BeganDecoding = !l.Prefill || m.Turn > 0
	} else if last := r.Recent[len(r.Recent)-1]; l.Prefill && last.Yield != 0 && p.PreemptedAt == 0 {
		r.preempt(last.Began) // Only a recomputation prefills after a token.
	}
	if !l.Prefill {
		r.confirmChunk()
		p.Drafted = p.Drafted || m.Scheduled > 1 || (r.Steps > 0 && m.Turn > p.Turn+1 && !r.Gaps.Steps)
	}
	if m.Work != event.Chunk {
		r.countYield(l)
	}
	switch {
	case !l.Prefill:
		p.Position = max(p.Position+1, r.InputTokens+m.Turn)
	case m.Work == event.Prefill:
		p.Position = max(m.Scheduled, r.InputTokens+m.Turn) // Part of it may have been cached.
	case p.PreemptedAt != 0:
		p.Position = m.Scheduled
	default:
		p.Position += m.Scheduled
	}
}

// confirmChunk notes that the request's last step, if it was a chunk, was the last chunk.
func (r *Request) confirmChunk() {
	if n := len(r.Recent); n > 0 && r.Recent[n-1].Yield == 0 && r.Progress.Computed == event.Unknown && r.Progress.Admitted == 0 {
		r.countYield(&r.Recent[n-1])
	}
}

func (r *Request) countYield(l *listing) {
	p := &r.Progress
	p.Yields++
	l.Yield = p.Yields
	if !p.Drafted && !r.Gaps.Steps {
		l.Tokens = p.Yields
		if p.BeganDecoding {
			l.Tokens++ // The prefill instance made the first.
		}
	}
}

// list adds the request to a step that has just been scheduled.
func (r *Request) list(m event.Member, step *steps.Step, afterGap bool) listing {
	p := &r.Progress
	l := listing{Step: step.Ref, Began: cmp.Or(step.Began(), step.Activity), Scheduled: m.Scheduled, Tokens: event.Unknown, AfterGap: afterGap}
	if m.Work == event.Counted {
		r.classifyCounted(m, &l)
	} else {
		r.classifyNamed(m, &l)
	}
	l.PreemptedAt = p.PreemptedAt
	l.Joins = !afterGap && (r.Steps == 0 || (!l.Prefill && l.Yield == 2))
	if l.Prefill && r.Preemptions > 0 {
		l.Redone = min(max(p.Furthest+1-(p.Position-m.Scheduled), 0), m.Scheduled)
	}
	p.Furthest = max(p.Furthest, p.Position)
	r.Steps++
	r.Gaps.Tail = false
	p.Turn, p.Computed, p.Scheduled, p.Admitted, p.PreemptedAt = m.Turn, m.Computed, m.Scheduled, 0, 0

	for len(r.Recent) >= keptListings && r.Recent[0].Closed {
		r.fold(r.Recent[0])
		r.Recent = slices.Delete(r.Recent, 0, 1)
	}
	r.Recent = append(r.Recent, l)
	return l
}

// listingIn returns the request's part in a recent step, or nil.
func (r *Request) listingIn(step *steps.Step) *listing {
	for i := len(r.Recent) - 1; i >= 0; i-- {
		if r.Recent[i].Step.Span == step.Ref.Span {
			return &r.Recent[i]
		}
	}
	return nil
}

func (r *Request) inFlight() bool {
	return slices.ContainsFunc(r.Recent, func(l listing) bool { return !l.Closed })
}
