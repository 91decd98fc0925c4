package requests

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// This file is for a source whose members have event.Lookups.

// LookUp notes that the scheduler means to prefill a request.
func (t *Tracker) LookUp(e *event.Event) {
	r := t.withID(e.Name)
	if r == nil || r.Final {
		r = t.begin(e.Name, e)
		r.Missed.Anything = true
	}
	p := &r.progress
	p.LookedUp = true
	if r.Steps == 0 {
		p.CachedShare, p.HasCachedShare = e.Values.Get(measure.CachedShare)
	}
}

// nameWorkByLookups finds the members that only decode in a batch that prefills.
func nameWorkByLookups(members []member) {
	recorded := slices.ContainsFunc(members, func(m member) bool { return m.request.progress.LookedUp })
	for i := range members {
		m, r := &members[i], members[i].request
		switch p := &r.progress; {
		case m.Work == event.Decoding || p.LookedUp || p.PreemptedAt != 0 || len(members) == 1:
		case r.Steps == 0 && (r.Queued != 0 || !recorded):
		case recorded || !r.lastEntry().Prefill:
			m.Work, m.Scheduled = event.Decoding, 1
		default:
			r.missSteps() // It may have a further chunk, or decode.
		}
		r.progress.LookedUp = false
	}
}

// countCachedTokens is for a request that has closed, since the length of its prompt comes only with its end.
func (r *Request) countCachedTokens() {
	p := &r.progress
	if p.HasCachedShare && r.Scheduled != 0 && (p.CachedShare == 0 || r.InputTokens != event.Unknown) {
		r.CachedTokens = int64(math.Round(p.CachedShare * float64(max(r.InputTokens, 0))))
	}
}
