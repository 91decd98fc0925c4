package requests

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// In most steps, most members only decode one token, and the step means the same to all of them. Such members form a
// cohort. One stand-in takes each step for them, by the same code as any request, and keeps running totals.
// A member catches up with those when something else happens to it, or when it is saved. A cohort is never stored.

// maxCohortSteps is after how many steps all members catch up, which bounds the journal.
const maxCohortSteps = 1024

// cohort is the requests of one scheduler for which a stand-in takes the steps.
type cohort struct {
	// standIn is nil while size is zero.
	standIn *Request
	journal journal
	size    int64
	// lead is the sum of the members' leads.
	lead int64
	// latestBegan is no earlier than the beginning of any member.
	latestBegan int64
	// unsaved is whether the stand-in has changed since the members were marked for saving.
	unsaved bool
}

// journal holds what the stand-in would add to those of a request's figures that are no sums.
type journal struct {
	tokenGaps []int64
	charges   []culprit
	stalls    []Subspan
}

// membership says where the stand-in stood when a member last caught up. The member's own fields are as of then.
type membership struct {
	cohort *cohort
	// lead is by how many tokens the member's context is longer than the stand-in's.
	lead                       int64
	steps                      int64
	spent                      timeSpent
	tokenGaps, charges, stalls int
}

// admit makes a request a member if the coming steps will mean to it what they mean to the stand-in.
// A step must just have listed it.
func (c *cohort) admit(r *Request) {
	if r.membership != nil || !r.onlyDecodes() {
		return
	}
	if c.standIn == nil {
		c.standIn = newStandIn(r, &c.journal)
	}
	if !r.isInStepWith(c.standIn) {
		return
	}
	r.membership = &membership{cohort: c, lead: r.progress.Position - c.standIn.progress.Position}
	r.membership.note()
	c.size++
	c.lead += r.membership.lead
	c.latestBegan = max(c.latestBegan, r.Began)
}

func newStandIn(r *Request, journal *journal) *Request {
	return &Request{
		Identity: Identity{Serial: math.MaxUint64}, // It is neither another request nor nobody.
		Timeline: r.Timeline, Counts: r.Counts, traits: r.traits, progress: r.progress,
		recent: slices.Clone(r.recent), account: account{stall: cloneStall(r.account.stall)}, journal: journal,
	}
}

// onlyDecodes reports whether each of its recent steps gave it one token, and nothing else is under way.
func (r *Request) onlyDecodes() bool {
	p := &r.progress
	switch {
	case r.traits.MemberCounts != event.Positions || r.deliversEachStep() || r.InputTokens == event.Unknown:
		return false
	case !p.Running || p.Drafted || p.Computed == event.Unknown || p.LastCount == event.Unknown:
		return false
	case r.ended() || r.Final || r.Deadline != 0 || r.Missed.Steps || r.Missed.LastStepTimes:
		return false
	case r.satOut != nil || r.queueNote != nil || len(r.entering) > 0:
		return false
	case r.LastToken == 0 || r.Tokens <= 0 || r.Tokens != r.recent[0].Tokens-1 || r.ExtraTokens != 0:
		return false
	}
	for i, entry := range r.recent {
		plain := !entry.Prefill && entry.Scheduled == 1 && entry.ExtraYield == 0 && entry.PreemptedAt == 0
		lost := entry.AfterGap || (entry.Settled && entry.End == 0)
		if !plain || lost || entry.Joins || entry != r.ownVersionOf(r.recent, i) {
			return false
		}
	}
	return true
}

// ownVersionOf returns one of a list of plain entries, the last of which is of the request's latest step, with its counts.
func (r *Request) ownVersionOf(entries []stepEntry, i int) stepEntry {
	p, entry, back := &r.progress, entries[i], int64(len(entries)-1-i)
	entry.Yield, entry.Tokens, entry.Position = p.Yields-back, p.Context-r.InputTokens-back, p.Position-back
	return entry
}

// isInStepWith reports whether all that the coming steps build on is the same for both.
func (r *Request) isInStepWith(standIn *Request) bool {
	switch {
	case r.traits != standIn.traits || (standIn.progress.Overlapped && !r.progress.Overlapped):
		return false
	case r.LastSeen != standIn.LastSeen || r.LastWork != standIn.LastWork || r.LastToken != standIn.LastToken:
		return false
	case len(r.recent) != len(standIn.recent) || !sameOrBothNil(r.account.stall, standIn.account.stall):
		return false
	}
	for i, entry := range r.recent {
		theirs := r.ownVersionOf(standIn.recent, i)
		if entry.entryFacts != theirs.entryFacts || !sameOrBothNil(entry.delay, theirs.delay) {
			return false
		}
	}
	return true
}

func sameOrBothNil[T comparable](a, b *T) bool {
	return a == b || (a != nil && b != nil && *a == *b)
}

func cloneStall(stall *Subspan) *Subspan {
	if stall == nil {
		return nil
	}
	return new(*stall)
}

func (m *membership) note() {
	c := m.cohort
	m.steps, m.spent = c.standIn.Steps, c.standIn.account.timeSpent
	m.tokenGaps, m.charges, m.stalls = len(c.journal.tokenGaps), len(c.journal.charges), len(c.journal.stalls)
}

// catchUp adds to a member what the stand-in has done since the member's note. The note is then out of date.
func (r *Request) catchUp() {
	m := r.membership
	standIn, journal := m.cohort.standIn, &m.cohort.journal

	p, taken := &r.progress, standIn.Steps-m.steps
	for _, count := range [...]*int64{&r.Steps, &p.LastCount, &p.Computed, &p.Context, &p.Position, &p.Yields} {
		*count += taken
	}
	p.Furthest = max(p.Furthest, p.Position)
	p.Overlapped = p.Overlapped || standIn.progress.Overlapped
	r.LastSeen, r.LastWork, r.LastToken = standIn.LastSeen, standIn.LastWork, standIn.LastToken
	// They can share the delays, which do not change once their step has settled.
	r.recent = r.recent[:0]
	for i := range standIn.recent {
		r.recent = append(r.recent, r.ownVersionOf(standIn.recent, i))
	}
	r.Tokens = r.recent[0].Tokens - 1

	r.account.addSince(&standIn.account.timeSpent, &m.spent)
	r.account.stall = cloneStall(standIn.account.stall)
	r.TokenGaps.addAll(journal.tokenGaps[m.tokenGaps:])
	for i := m.charges; i < len(journal.charges); i++ {
		r.account.charge(&journal.charges[i].RequestRef, journal.charges[i].amount)
	}
	r.addStalls(journal.stalls[m.stalls:])
}

// leaveCohort makes a member an ordinary request again.
func (r *Request) leaveCohort() {
	r.catchUp()
	c := r.membership.cohort
	c.size--
	c.lead -= r.membership.lead
	r.membership = nil
	if c.size == 0 {
		*c = cohort{}
	}
}

func (c *cohort) has(r *Request) bool { return r.membership != nil && r.membership.cohort == c }

// catchUp brings the members among some requests, which must hold them all, up to date.
func (c *cohort) catchUp(among []*Request) {
	for _, r := range among {
		if c.has(r) {
			r.catchUp()
			r.membership.note()
		}
	}
	j := &c.journal
	j.tokenGaps, j.charges, j.stalls = j.tokenGaps[:0], j.charges[:0], j.stalls[:0]
	for _, r := range among {
		if c.has(r) {
			r.membership.note()
		}
	}
}

// nextMember returns the stand-in as the next step would list it.
func (c *cohort) nextMember() member {
	r, next := c.standIn, event.Bare(nil)
	next.StepIndex, next.Computed = r.progress.LastCount+1, r.progress.Computed+1
	next.Scheduled, next.Prompt = 1, r.InputTokens
	return member{Member: next, request: r}
}

// completeShape puts the members in place of the stand-in, which has joined a step.
func (c *cohort) completeShape(shape *steps.Shape) {
	further := c.size - 1
	shape.Requests += further
	shape.Tokens = event.AddCounts(shape.Tokens, further)
	shape.DecodeContext += further*c.standIn.progress.Position + c.lead
}
