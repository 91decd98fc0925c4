package requests

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// This file is for a source that records what each step gave its members: see event.Traits.RecordsYields.

// Yield notes the members to which a step gave other than one token, and the drafts that it checked.
func (t *Tracker) Yield(e *event.Event) {
	for m := range e.Members.All() {
		r := t.withMemberID(m.ID)
		if r == nil || m.OutputLength == event.Unknown {
			continue
		}
		if entry := r.entryScheduledBy(e.Start); entry != nil {
			entry.ExtraYield = m.OutputLength - 1
		}
		if m.Scheduled > 0 {
			r.Measured.Absorb(measure.OfRequest, measure.Values{
				{ID: measure.DraftTokens, Number: float64(m.Scheduled)},
				{ID: measure.AcceptedTokens, Number: float64(max(m.OutputLength-1, 0))},
			})
		}
	}
}

// entryScheduledBy returns the request's part in the last step that was scheduled by a time, if that step is open.
func (r *Request) entryScheduledBy(at int64) *stepEntry {
	for i := len(r.recent) - 1; i >= 0; i-- {
		if entry := &r.recent[i]; entry.Began <= at && !entry.Settled {
			return entry
		}
	}
	return nil
}

// takeRecordedYield replaces what an entry's positions suggested by what was recorded. Entries must come in order.
// It reports false if it could not count the output so far, since steps are missing.
func (r *Request) takeRecordedYield(entry *stepEntry) (counted bool) {
	tokens := 1 + entry.ExtraYield
	switch {
	case !r.traits.RecordsYields:
		return false
	case tokens == 0:
		entry.Yield = 0
		return true
	case r.Missed.Steps || r.progress.BeganDecoding:
		return false
	}
	entry.Tokens = r.Tokens + tokens
	if entry.Yield = max(entry.Yield, 2); r.Tokens == 0 {
		entry.Yield = 1
	}
	return true
}

// RemoteCachedTokens returns how many of the cached tokens came from another instance or store, or event.Unknown.
func (r *Request) RemoteCachedTokens() int64 {
	local, fetched := r.Measured.Get(measure.LocalCachedTokens)
	if !fetched || r.CachedTokens == event.Unknown {
		return event.Unknown
	}
	return max(r.CachedTokens-int64(local), 0)
}

// HasStreamedInput reports whether it waited for further input between its tokens.
func (r *Request) HasStreamedInput() bool {
	_, streamed := r.Measured.Get(measure.FurtherInputs)
	return streamed
}

// GivenTokens returns the length of the client's input, or event.Unknown.
// With streamed input, the engine's prompt also holds earlier output.
func (r *Request) GivenTokens() int64 {
	if tokens, streamed := r.Measured.Get(measure.StreamedInputTokens); streamed {
		return int64(tokens)
	}
	return r.InputTokens
}
