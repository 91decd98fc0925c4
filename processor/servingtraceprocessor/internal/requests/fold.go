package requests

import (
	"cmp"
	"slices"
)

// fold adds a step that is known not to be surplus to the request's totals.
func (r *Request) fold(l listing) {
	if l.PreemptedAt != 0 {
		r.addPreemption(l.PreemptedAt, l.Began)
	}
	if l.End == 0 {
		r.missSteps()
		r.Gaps.LastCut = true
		return
	}
	l.AfterGap = l.AfterGap || r.Gaps.LastCut
	r.Gaps.LastCut = false
	r.book(l)
	if l.Prefill && r.LastToken == 0 && !r.Progress.BeganDecoding {
		r.addDetail(Detail{Kind: PrefillStep, Start: l.Start, End: l.End, Step: l.Step, Tokens: l.Scheduled})
	}
	r.LastWork = l.End
	if l.Yield == 0 {
		return
	}
	if l.Yield == 1 && l.Tokens == 1 && !r.Progress.BeganDecoding {
		r.FirstToken = l.End
	}
	if r.LastToken != 0 {
		r.TokenGaps.add(l.End - r.LastToken)
	}
	r.LastToken, r.Tokens, r.ExtraTokens = l.End, l.Tokens, 0
	if !l.Prefill {
		r.ExtraTokens = l.Scheduled - 1
	}
}

// addPreemption starts no earlier than the end of the request's last step. That is
// also all there is to go by where the source does not record the moment.
func (r *Request) addPreemption(from, to int64) {
	r.addDetail(Detail{Kind: Preemption, Start: min(max(from, r.LastWork), to), End: to})
}

// foldRest folds the last steps, and leaves out those after the last token. It
// is told whether every output that the front end got was recorded.
func (r *Request) foldRest(deliveriesWhole bool) {
	count, sure := r.withoutSurplus(deliveriesWhole)
	if !sure {
		r.missTail()
	}
	rest := r.Recent[:count]
	if !r.ended() {
		// The steps in flight when the recording ended.
		for len(rest) > 0 && rest[len(rest)-1].End == 0 {
			rest = rest[:len(rest)-1]
		}
	} else if len(rest) > 0 && rest[len(rest)-1].End == 0 {
		r.Gaps.Tail = true
	}
	for i, l := range r.Recent {
		if i < len(rest) {
			r.fold(l)
		} else if l.PreemptedAt != 0 {
			r.addPreemption(l.PreemptedAt, l.Began)
		}
	}
	r.Recent = nil
	r.endStall()
}

// withoutSurplus returns how many of the recent steps count, and whether that is certain.
func (r *Request) withoutSurplus(deliveriesWhole bool) (count int, sure bool) {
	if !r.ended() || (!r.Progress.Overlapped && !r.Final) {
		return len(r.Recent), true
	}
	through := func(last func(listing) bool) int { return slices.IndexFunc(r.Recent, last) + 1 }
	// The n-th output that the front end got comes from the n-th step that yields.
	if deliveriesWhole && r.Outcome == "" && !r.Gaps.Steps && r.Progress.Deliveries > 0 {
		count = through(func(l listing) bool { return l.Yield == r.Progress.Deliveries })
	}
	if tokens := max(r.MinTokens, r.ReportedTokens); tokens > 0 && !r.Progress.Drafted && (count == 0 || r.Recent[count-1].Tokens < tokens) {
		count = max(count, through(func(l listing) bool { return l.Tokens == tokens }))
	}
	if count > 0 {
		return count, true
	}
	// By time alone, a step that ended about when the request did may be either.
	count = len(r.Recent)
	for count > 1 && (r.Recent[count-1].End == 0 || r.Recent[count-1].End > cmp.Or(r.Released, r.Responded)) {
		count--
	}
	return count, !r.Progress.Overlapped || r.Outcome != "" || r.Progress.Yields == 0
}
