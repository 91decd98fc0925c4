package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxCulprits bounds the other requests that are kept in mind for the blame.
	maxCulprits = 4
	// A request is blamed for no less than these shares of another's delays, and of its whole time.
	leastDelayShare = 0.25
	leastTimeShare  = 0.02
)

// account says how a request's prefill and decode were spent, and because of whom.
type account struct {
	timeSpent
	culprits []culprit
	unproven unproven
	// stall is the run of delayed steps that the last one belongs to, or nil.
	stall *Subspan
}

// timeSpent holds nanoseconds for each part of the budget that lies in prefill and decode.
type timeSpent struct {
	Prefill, Decode       int64
	Shared, Recompute     int64
	Interference, Slow    int64
	Preempted, Unrecorded int64
}

// addSince adds what other totals have grown by.
func (t *timeSpent) addSince(now, before *timeSpent) {
	t.Prefill += now.Prefill - before.Prefill
	t.Decode += now.Decode - before.Decode
	t.Shared += now.Shared - before.Shared
	t.Recompute += now.Recompute - before.Recompute
	t.Interference += now.Interference - before.Interference
	t.Slow += now.Slow - before.Slow
	t.Preempted += now.Preempted - before.Preempted
	t.Unrecorded += now.Unrecorded - before.Unrecorded
}

type culprit struct {
	steps.RequestRef
	amount int64
}

// undivided is a stretch of time that is being shared out among the parts of the budget.
type undivided int64

// take removes up to an amount from it, and returns how much that was.
func (u *undivided) take(amount int64) int64 {
	amount = min(max(amount, 0), int64(*u))
	*u -= undivided(amount)
	return amount
}

// addToBudget shares out a step, and the wait since the one before it.
func (r *Request) addToBudget(entry *stepEntry) {
	a, d := &r.account, entry.delay
	if d == nil {
		d = &delay{}
	}
	waitStart := cmp.Or(r.LastWork, entry.Began)
	wait := undivided(max(entry.Start-waitStart, 0))
	if entry.AfterGap && r.LastWork != 0 {
		a.Unrecorded += wait.take(int64(wait))
	}
	if entry.PreemptedAt != 0 {
		a.Preempted += wait.take(entry.Began - max(entry.PreemptedAt, waitStart))
	}
	interference := wait.take(d.satOut)
	slow := wait.take(d.slowSchedule)
	entry.Start -= wait.take(entry.Ahead)

	work := undivided(entry.End - entry.Start)
	slow += work.take(d.slow)
	interference += work.take(d.prefill)
	a.Interference += interference
	a.Slow += slow
	switch {
	case entry.Prefill && r.LastToken != 0 && r.traits.MemberCounts == event.Lookups:
		a.Recompute += int64(work) // No count of tokens is needed: only a recomputation prefills after a token.
	case entry.Prefill:
		a.Recompute += work.take(int64(float64(work) * float64(entry.Redone) / float64(max(entry.Scheduled, 1))))
		a.Prefill += int64(work)
	case entry.Shared:
		a.Shared += int64(work)
	default:
		a.Decode += int64(work)
	}
	if blamed := min(d.blamed, interference+slow); r.journal == nil {
		a.charge(&d.culprit, blamed)
	} else if blamed != 0 {
		r.journal.charges = append(r.journal.charges, culprit{d.culprit, blamed})
	}
	r.noteStall(entry, d, interference, slow, int64(work))
}

func (a *account) charge(other *steps.RequestRef, amount int64) {
	if other.Serial == 0 || amount == 0 {
		return
	}
	least := 0
	for i := range a.culprits {
		switch c := &a.culprits[i]; {
		case c.Serial == other.Serial:
			c.amount += amount
			return
		case c.amount < a.culprits[least].amount:
			least = i
		}
	}
	if len(a.culprits) == maxCulprits {
		// The newest always gets a place, since its cost may go on growing.
		a.culprits = append(a.culprits[:least], a.culprits[least+1:]...)
	}
	a.culprits = append(a.culprits, culprit{*other, amount})
}

func byAmount(a, b culprit) int { return cmp.Compare(a.amount, b.amount) }

// noteStall extends or ends the run of delayed decode steps. A step belongs to
// one if it was slow, or if others' prefill made it take half as long again.
func (r *Request) noteStall(entry *stepEntry, d *delay, interference, slow, ownWork int64) {
	if entry.Prefill || (slow == 0 && 2*interference <= ownWork) {
		r.endStall()
		return
	}
	cause := semconv.Prefill
	if slow > interference {
		cause = semconv.SlowStep
	}
	if open := r.account.stall; open != nil {
		interrupted := entry.PreemptedAt != 0 || entry.AfterGap
		if interrupted || open.Cause != cause || open.Culprit.Serial != d.culprit.Serial {
			r.endStall()
		}
	}
	if r.account.stall == nil {
		start := entry.Start
		if d.satOut+d.slowSchedule > 0 {
			start = cmp.Or(r.LastWork, entry.Began)
		}
		r.account.stall = &Subspan{Kind: Stall, Start: start, Step: d.step, Cause: cause, Culprit: d.culprit}
	}
	stall := r.account.stall
	stall.End = entry.End
	stall.Steps++
	stall.Delay += interference + slow
}

func (r *Request) endStall() {
	switch stall := r.account.stall; {
	case stall == nil:
		return
	case r.journal != nil:
		r.journal.stalls = append(r.journal.stalls, *stall)
	default:
		r.addSubspan(*stall)
	}
	r.account.stall = nil
}

// Blamed returns the id of the other request that cost a closed one most, or "" if that cost is not material.
func (r *Request) Blamed() string {
	a := &r.account
	if len(a.culprits) == 0 {
		return ""
	}
	phases, _ := r.Phases()
	queued, _ := Latency(phases, semconv.Queue)
	delays := float64(queued + a.Preempted + a.Interference + a.Slow)
	worst := slices.MaxFunc(a.culprits, byAmount)
	cost := float64(worst.amount)
	if cost < leastDelayShare*delays || cost < leastTimeShare*float64(r.End()-r.Began) {
		return ""
	}
	return worst.ID
}

// BudgetPart is one of the disjoint parts of a request's time.
type BudgetPart struct {
	Name        string
	Nanoseconds int64
}

// Budget returns parts that add up to a closed request's length, given the
// phases that tile it, or none if they do not.
func (r *Request) Budget(phases []Phase) []BudgetPart {
	length := func(name string) int64 {
		total, _ := Latency(phases, name)
		return total
	}
	parts := make([]BudgetPart, 0, len(semconv.BudgetParts))
	working := length(semconv.Prefill) + length(semconv.Decode)
	inNoPhase := r.End() - r.Began - working
	for _, name := range [...]string{semconv.Ingress, semconv.Queue, semconv.KVTransfer, semconv.Egress} {
		parts = append(parts, BudgetPart{name, length(name)})
		inNoPhase -= length(name)
	}
	// Prefill and decode are taken last, so that they absorb the jitter between two threads' rows and the parts add up.
	a, rest := &r.account, undivided(working)
	unrecorded := a.Unrecorded
	if r.Missed.Waits {
		known := a.Preempted + a.Interference + a.Slow + a.Recompute + a.Shared + a.Prefill + a.Decode
		unrecorded = working - known
	}
	return append(parts,
		BudgetPart{semconv.Unrecorded, inNoPhase + rest.take(unrecorded)},
		BudgetPart{semconv.Preempted, rest.take(a.Preempted)},
		BudgetPart{semconv.Interference, rest.take(a.Interference)},
		BudgetPart{semconv.SlowSteps, rest.take(a.Slow)},
		BudgetPart{semconv.Recompute, rest.take(a.Recompute)},
		BudgetPart{semconv.SharedSteps, rest.take(a.Shared)},
		BudgetPart{semconv.Prefill, rest.take(a.Prefill)},
		BudgetPart{semconv.Decode, rest.take(a.Decode)},
		BudgetPart{semconv.BetweenSteps, rest.take(working)},
	)
}
