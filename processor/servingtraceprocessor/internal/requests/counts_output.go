package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file is for a source that names each member's Work. Its members have event.OutputLengths, or event.NoCounts.

func (r *Request) continuityByOutput(m *event.Member, step *steps.Step, silent bool) continuity {
	if r.Steps == 0 {
		return r.firstContinuityByOutput(m, step, silent)
	}
	// Speculation adds several tokens in a step, and chunks and recomputations add none.
	growth, prefills := m.OutputLength-r.progress.LastCount, m.Work != event.Decoding
	switch {
	case growth == 1 && !prefills:
		return follows
	case silent || growth > event.MostDrafts:
		return jumps
	case r.mayHaveRestartedPrefill(m, step):
		return doubtful
	case prefills:
		return plausible
	}
	return follows
}

// mayHaveRestartedPrefill reports whether a chunk follows a pause, while no row would say if that was a preemption.
func (r *Request) mayHaveRestartedPrefill(m *event.Member, step *steps.Step) bool {
	last := r.lastEntry()
	if m.Work != event.Chunk || r.Admitted != 0 || last.Yield != 0 || last.End == 0 {
		return false
	}
	return step.Began()-last.End > (last.End-last.Began)/2
}

func (r *Request) firstContinuityByOutput(m *event.Member, step *steps.Step, silent bool) continuity {
	switch {
	case m.OutputLength <= 0 && (m.Work == event.Prefill || r.Ready != 0):
		return first
	case m.Work == event.Chunk && r.waitWasRecorded(step, silent):
		return plausible // No chunk has output, so the first looks like any other.
	case m.Work == event.Chunk || r.admittedFor(step):
		return doubtful
	}
	return jumps
}

// continuityWithoutCounts has only silences to go by.
func (r *Request) continuityWithoutCounts(m *event.Member, step *steps.Step, silent bool) continuity {
	switch {
	case r.Steps > 0 && silent:
		return doubtful
	case r.Steps > 0:
		return plausible
	case m.Work == event.Decoding && r.Ready == 0:
		return jumps
	case r.waitWasRecorded(step, silent):
		return plausible
	}
	return doubtful
}

// classifyByWork works out what a step does for a request from the name of the work.
func (r *Request) classifyByWork(m *event.Member, entry *stepEntry) {
	p, work := &r.progress, m.Work
	if r.Steps == 0 && r.Ready != 0 {
		work = event.Decoding // Its first step has no output yet, and so looks like a chunk.
	}
	entry.Prefill = work != event.Decoding
	if last := r.lastEntry(); last == nil {
		p.BeganDecoding = !entry.Prefill || m.OutputLength > 0
	} else if entry.Prefill && last.Yield != 0 && p.PreemptedAt == 0 {
		r.preempt(last.Began) // Only a recomputation prefills after a token.
	}
	if !entry.Prefill {
		r.confirmLastChunk()
		grewByMany := r.Steps > 0 && m.OutputLength > p.LastCount+1 && !r.Missed.Steps
		p.Drafted = p.Drafted || m.Scheduled > 1 || grewByMany
	}
	r.advancePosition(m, work)
	if work != event.Chunk || r.reachedEndOfContext() {
		r.countYield(entry)
	}
}

// reachedEndOfContext reports whether its chunks add up to its prompt and output. They fall short if part was cached.
func (r *Request) reachedEndOfContext() bool {
	known := r.InputTokens != event.Unknown && !r.Missed.Steps && !r.progress.Drafted && !r.progress.BeganDecoding
	return known && r.progress.Position == r.InputTokens+r.progress.Yields
}

func (r *Request) advancePosition(m *event.Member, work event.Work) {
	p := &r.progress
	output := m.OutputLength
	if output == event.Unknown {
		output = p.Yields
	}
	whole, scheduled := max(r.InputTokens, 0)+output, max(m.Scheduled, 0)
	switch {
	case work == event.Decoding:
		p.Position = max(p.Position+1, whole)
	case work == event.Prefill:
		p.Position = max(scheduled, whole) // Part of it may have been cached.
	case p.PreemptedAt != 0:
		p.Position = scheduled
	default:
		p.Position += scheduled
	}
}

// confirmLastChunk notes that the request's last step, if it was a chunk, was its last chunk.
func (r *Request) confirmLastChunk() {
	last := r.lastEntry()
	if last != nil && last.Yield == 0 && r.traits.MemberCounts != event.Positions && r.progress.Admitted == 0 {
		r.countYield(last)
	}
}

func (r *Request) countYield(entry *stepEntry) {
	p := &r.progress
	p.Yields++
	entry.Yield = p.Yields
	if p.Drafted || r.Missed.Steps {
		return
	}
	entry.Tokens = p.Yields
	if p.BeganDecoding {
		entry.Tokens++ // The prefill instance made the first.
	}
}
