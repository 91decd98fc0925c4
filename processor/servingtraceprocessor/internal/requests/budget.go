package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// maxCulprits bounds the other requests that are kept in mind for the blame.
const maxCulprits = 4

// account sums up, in nanoseconds, how a request's prefill and decode were spent.
type account struct {
	Prefill, Decode, Shared, Recompute, Interference, Slow, Preempted, Unrecorded int64
	Culprits                                                                      []culprit
	// Stall is the run of delayed steps that the last one belongs to.
	Stall *Detail
}

type culprit struct {
	steps.Party
	Amount int64
}

// book adds a step, and the time since the one before it, to the account.
func (r *Request) book(l listing) {
	a, d := &r.Account, cmp.Or(l.Delay, &delay{})
	from := cmp.Or(r.LastWork, l.Began)
	wait := max(l.Start-from, 0)
	take := func(part *int64, of *int64, amount int64) int64 {
		amount = min(max(amount, 0), *of)
		*part, *of = *part+amount, *of-amount
		return amount
	}
	var interference, slow int64
	if l.AfterGap && r.LastWork != 0 {
		take(&a.Unrecorded, &wait, wait)
	}
	if l.PreemptedAt != 0 {
		take(&a.Preempted, &wait, l.Began-max(l.PreemptedAt, from))
	}
	interference += take(&a.Interference, &wait, d.SatOut)
	slow += take(&a.Slow, &wait, d.SlowSchedule)

	own := l.End - l.Start
	slow += take(&a.Slow, &own, d.Slow)
	interference += take(&a.Interference, &own, d.Prefill)
	switch {
	case l.Prefill:
		take(&a.Recompute, &own, int64(float64(own)*float64(l.Redone)/float64(max(l.Scheduled, 1))))
		a.Prefill += own
	case l.Unsplit:
		a.Shared += own
	default:
		a.Decode += own
	}
	a.charge(d.Culprit, min(d.Blame, interference+slow))
	r.noteStall(l, d, interference, slow, own)
}

func (a *account) charge(party steps.Party, amount int64) {
	if party.Serial == 0 || amount == 0 {
		return
	}
	if at := slices.IndexFunc(a.Culprits, func(c culprit) bool { return c.Serial == party.Serial }); at >= 0 {
		a.Culprits[at].Amount += amount
		return
	}
	if len(a.Culprits) == maxCulprits {
		// The newest always gets a place, since its cost may go on growing.
		least := slices.MinFunc(a.Culprits, byAmount)
		a.Culprits = slices.DeleteFunc(a.Culprits, func(c culprit) bool { return c == least })
	}
	a.Culprits = append(a.Culprits, culprit{party, amount})
}

func byAmount(a, b culprit) int { return cmp.Compare(a.Amount, b.Amount) }

// noteStall extends or ends the run of delayed decode steps. A step belongs to
// one if it was slow, or if others' prefill made it take half as long again.
func (r *Request) noteStall(l listing, d *delay, interference, slow, own int64) {
	cause := semconv.Prefill
	if slow > interference {
		cause = semconv.SlowStep
	}
	stalled := !l.Prefill && (slow > 0 || 2*interference > own)
	open := r.Account.Stall
	if open != nil && (!stalled || open.Cause != cause || open.Culprit.Serial != d.Culprit.Serial || l.PreemptedAt != 0 || l.AfterGap) {
		r.endStall()
	}
	if !stalled {
		return
	}
	if r.Account.Stall == nil {
		start := l.Start
		if d.SatOut+d.SlowSchedule > 0 {
			start = cmp.Or(r.LastWork, l.Began)
		}
		r.Account.Stall = &Detail{Kind: Stall, Start: start, Step: d.Where, Cause: cause, Culprit: d.Culprit}
	}
	stall := r.Account.Stall
	stall.End, stall.Steps, stall.Delay = l.End, stall.Steps+1, stall.Delay+interference+slow
}

func (r *Request) endStall() {
	if r.Account.Stall != nil {
		r.addDetail(*r.Account.Stall)
		r.Account.Stall = nil
	}
}

// Blamed returns the id of the other request that cost it most, or "".
func (r *Request) Blamed() string {
	if len(r.Account.Culprits) == 0 {
		return ""
	}
	return slices.MaxFunc(r.Account.Culprits, byAmount).ID
}

// Part is one of the disjoint parts of a request's time.
type Part struct {
	Name        string
	Nanoseconds int64
}

// Budget returns parts that add up to a closed request's length, given the
// phases that tile it, or none if they do not.
func (r *Request) Budget(phases []Phase) []Part {
	length := func(name string) int64 {
		total, _ := Latency(phases, name)
		return total
	}
	parts := make([]Part, 0, len(semconv.BudgetParts))
	unrecorded := r.End() - r.Began
	for _, name := range [...]string{semconv.Ingress, semconv.Queue, semconv.KVTransfer, semconv.Egress} {
		parts = append(parts, Part{name, length(name)})
		unrecorded -= length(name)
	}
	a, working := &r.Account, length(semconv.Prefill)+length(semconv.Decode)
	unrecorded -= working
	// Its own work comes last, and so takes up the microseconds by which two threads' rows can disagree.
	for _, part := range [...]Part{
		{semconv.Unrecorded, a.Unrecorded},
		{semconv.Preempted, a.Preempted},
		{semconv.Interference, a.Interference},
		{semconv.SlowSteps, a.Slow},
		{semconv.Recompute, a.Recompute},
		{semconv.SharedSteps, a.Shared},
		{semconv.Prefill, a.Prefill},
		{semconv.Decode, a.Decode},
	} {
		part.Nanoseconds = min(part.Nanoseconds, working)
		working -= part.Nanoseconds
		if part.Name == semconv.Unrecorded {
			part.Nanoseconds += unrecorded
		}
		parts = append(parts, part)
	}
	return append(parts, Part{semconv.BetweenSteps, working})
}
