package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file is for a source whose members have event.Positions.

func (r *Request) continuityByPosition(m *event.Member, step *steps.Step, silent bool) continuity {
	if r.Steps == 0 {
		return r.firstContinuityByPosition(m, step, silent)
	}
	p := &r.progress
	// Rejected drafts make it advance by less than was scheduled.
	advances := m.Computed > p.Computed && m.Computed <= p.Computed+p.Scheduled
	switch {
	case m.StepIndex != event.Unknown && m.StepIndex != p.LastCount+1:
		return jumps
	case advances || p.Recomputing || m.Computed == event.Unknown:
		return follows
	}
	return jumps
}

func (r *Request) firstContinuityByPosition(m *event.Member, step *steps.Step, silent bool) continuity {
	switch {
	case m.StepIndex <= 0:
		return first
	case !r.admittedFor(step):
		return jumps
	case r.waitWasRecorded(step, silent):
		return plausible // The index runs on when a client uses an id again.
	}
	return doubtful
}

// classifyByPosition works out what a step does for a request from how far it takes it.
func (r *Request) classifyByPosition(m *event.Member, entry *stepEntry) {
	p := &r.progress
	if m.Prompt != event.Unknown {
		r.InputTokens = m.Prompt
	}
	entry.Prefill = p.Recomputing || m.Computed < m.Prompt
	p.Position = m.Computed + m.Scheduled
	// Of the tokens that a decode step checks, only the first is sure to be kept.
	reached := m.Computed + 1
	if entry.Prefill {
		reached = p.Position
		if m.StepIndex == 0 && m.Computed == m.Prompt-1 && reached > m.Prompt {
			// The last token of its prompt was padded with drafts, to fit a batch that only decodes.
			reached, p.Drafted = m.Prompt, true
		}
	} else if m.Scheduled > 1 {
		p.Drafted = true
	}
	if !entry.Prefill || reached >= max(p.Context, m.Prompt) {
		p.Yields++
		entry.Yield = p.Yields
		p.Context, p.Recomputing = reached+1, false
		if m.Prompt != event.Unknown {
			entry.Tokens = p.Context - m.Prompt
		}
	}
	if r.Steps == 0 {
		p.BeganDecoding = m.Prompt == event.Unknown || reached > m.Prompt
	}
}

// noteUnrecordedPreemption is for a request that starts again, with no row to say that it was put back in the queue.
func (r *Request) noteUnrecordedPreemption(m *event.Member, step *steps.Step) {
	p := &r.progress
	if r.traits.MemberCounts != event.Positions || r.Steps == 0 || p.PreemptedAt != 0 || m.StepIndex != p.LastCount+1 {
		return
	}
	wentBack := m.Computed <= p.Computed
	if p.Drafted {
		wentBack = m.Computed < p.Computed-event.MostDrafts
	}
	freedBefore := r.Released != 0 && r.Responded == 0 && !r.Final && r.Released < step.Began() && !step.Overlapped
	if wentBack || freedBefore {
		r.preempt(max(r.Released, r.lastEntry().Began))
	}
}

// mayBePreempted reports whether a request's release may be a preemption, since no row tells of its queues.
func (r *Request) mayBePreempted() bool {
	freed := r.Released != 0 && r.Responded == 0 && !r.Final
	return freed && r.Admitted == 0 && r.traits.MemberCounts == event.Positions
}
