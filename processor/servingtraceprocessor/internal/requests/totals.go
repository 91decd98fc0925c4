package requests

import (
	"cmp"
	"slices"
)

// addToTotals adds a step that is known not to be surplus to the request's times and counts.
func (r *Request) addToTotals(entry *stepEntry) {
	if entry.PreemptedAt != 0 {
		r.addPreemption(entry.PreemptedAt, entry.Began)
	}
	if entry.End == 0 {
		r.missSteps()
		r.Missed.LastStepTimes = true
		return
	}
	entry.AfterGap = entry.AfterGap || r.Missed.LastStepTimes
	r.Missed.LastStepTimes = false
	counted := r.takeRecordedYield(entry)
	r.addToBudget(entry)
	if entry.Prefill && r.LastToken == 0 && !r.progress.BeganDecoding {
		r.addSubspan(Subspan{Kind: PrefillStep, Start: entry.Start, End: entry.End, Step: entry.Step, Tokens: entry.Scheduled})
	}
	r.LastWork = entry.End
	if entry.Yield != 0 {
		r.addYield(entry, counted)
	}
}

// addYield is told whether the entry's Tokens is exact. Otherwise drafts may have added to it.
func (r *Request) addYield(entry *stepEntry, exact bool) {
	if entry.Yield == 1 && entry.Tokens == 1 && !r.progress.BeganDecoding {
		r.FirstToken = entry.End
	}
	switch gap := entry.End - r.LastToken; {
	case r.journal != nil:
		r.journal.tokenGaps = append(r.journal.tokenGaps, gap)
	case r.LastToken != 0:
		r.TokenGaps.add(gap)
	}
	r.LastToken = entry.End
	r.Tokens, r.ExtraTokens = entry.Tokens, 0
	if !entry.Prefill && !exact {
		r.ExtraTokens = max(entry.Scheduled-1, 0)
	}
}

// addPreemption starts no earlier than the end of the request's last step. That is
// also all there is to go by where the source does not record the moment.
func (r *Request) addPreemption(from, to int64) {
	r.addSubspan(Subspan{Kind: Preemption, Start: min(max(from, r.LastWork), to), End: to})
}

// addLastSteps adds the recent steps to the totals, but for those after the last token. It
// is told whether every output that the front end got was recorded.
func (r *Request) addLastSteps(deliveriesWhole bool) {
	count, sure := r.stepsBeforeSurplus(deliveriesWhole)
	if !sure {
		r.missLastSteps()
	}
	if !r.ended() {
		// The steps in flight when the recording ended.
		for count > 0 && r.recent[count-1].End == 0 {
			count--
		}
	} else if count > 0 && r.recent[count-1].End == 0 {
		r.Missed.LastSteps = true
	}
	for i := range r.recent {
		if entry := &r.recent[i]; i < count {
			r.addToTotals(entry)
		} else if entry.PreemptedAt != 0 {
			r.addPreemption(entry.PreemptedAt, entry.Began)
		}
	}
	r.recent = nil
	r.endStall()
}

// stepsBeforeSurplus returns how many of the recent steps count, and whether that is certain.
func (r *Request) stepsBeforeSurplus(deliveriesWhole bool) (count int, sure bool) {
	p := &r.progress
	if !r.ended() || (!p.Overlapped && !r.Final) || r.traits.UnmarkedEnds {
		return len(r.recent), true
	}
	through := func(isLast func(stepEntry) bool) int { return slices.IndexFunc(r.recent, isLast) + 1 }
	// The n-th output that the front end got comes from the n-th step that yields.
	if deliveriesWhole && r.Outcome == "" && !r.Missed.Steps && p.Deliveries > 0 {
		count = through(func(entry stepEntry) bool { return entry.Yield == p.Deliveries })
	}
	// The source's count of tokens can only add steps.
	byPosition := !p.Drafted && !r.traits.RecordsYields
	if tokens := r.tokensBySource(); tokens > 0 && byPosition && (count == 0 || r.recent[count-1].Tokens < tokens) {
		count = max(count, through(func(entry stepEntry) bool { return entry.Tokens == tokens }))
	}
	if count > 0 {
		return count, true
	}
	// By time alone, a step that ended about when the request did may or may not be surplus.
	count = len(r.recent)
	for count > 1 && (r.recent[count-1].End == 0 || r.recent[count-1].End > cmp.Or(r.Released, r.Responded)) {
		count--
	}
	return count, !p.Overlapped || r.Outcome != "" || p.Yields == 0
}
