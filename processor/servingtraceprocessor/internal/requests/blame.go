package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// delay is what others added to a request's part in one step. Times are nanoseconds.
type delay struct {
	// Prefill is from others' prefill in the step, and Slow from its being slow.
	Prefill, Slow int64
	// SatOut is others' prefill steps, and SlowSchedule a slow scheduling pass, before it.
	SatOut, SlowSchedule int64
	// Culprit caused Blame of all this, the largest part that any one request did, in step Where.
	Culprit steps.Party
	Blame   int64
	Where   ids.Ref
}

func (d *delay) blame(culprit steps.Party, amount int64, where ids.Ref) {
	switch {
	case culprit.Serial == 0:
	case culprit.Serial == d.Culprit.Serial:
		d.Blame += amount
	case amount > d.Blame:
		d.Culprit, d.Blame, d.Where = culprit, amount, where
	}
}

// engineBlame is what is kept of one engine's recent steps.
type engineBlame struct {
	Suspicion suspicion
	// Running lists the requests that have taken a step, and may take another.
	Running []uint64
}

// Settle gives a closed step's times to its members, and shares out its cost.
// confirmed is asked whether more speaks for a run of slow steps that may be beginning.
func (t *Tracker) Settle(step *steps.Step, engine int, confirmed func() bool) {
	for len(t.Engines) <= engine {
		t.Engines = append(t.Engines, engineBlame{})
	}
	state := &t.Engines[engine]
	members := t.settling[:0]
	var r *Request
	for _, serial := range step.Members {
		if r = r.followedBy(serial); r == nil {
			r = t.Open[serial]
		}
		if r != nil && r.listingIn(step) != nil {
			members = append(members, r)
		}
	}
	heaviest, sitters := heaviestPrefills(step, members), int64(0)
	if step.Settled() {
		t.suspect(&state.Suspicion, step, members, confirmed)
		sitters = t.delaySitters(state, step, heaviest[0])
	}
	for _, r := range members {
		l := r.listingIn(step)
		l.Start, l.End, l.Closed = step.Start, step.End, true
		r.Progress.Overlapped = r.Progress.Overlapped || step.Overlapped
		if step.Settled() {
			r.Seen = max(r.Seen, step.End)
			r.share(l, step, heaviest, sitters)
		}
		if !r.Progress.Running {
			r.Progress.Running, state.Running = true, append(state.Running, r.Serial)
		}
		if step.Verdict.Slow && !l.Prefill && len(step.Linked) < semconv.MaxLinks && !r.MayBeProbe {
			step.Linked = append(step.Linked, r.Ref)
		}
	}
	clear(members)
	t.settling = members
}

// byTokens returns the part of an amount that falls on so many of a step's prefill tokens.
func byTokens(step *steps.Step, amount, tokens int64) int64 {
	return int64(float64(amount) * float64(tokens) / float64(max(step.Shape.PrefillTokens, 1)))
}

// delaySitters notes a step that only prefills on the running requests that sat
// it out, and returns how many did.
func (t *Tracker) delaySitters(state *engineBlame, step *steps.Step, heaviest prefillShare) (sitters int64) {
	pause := step.Shape.PrefillRequests == step.Shape.Requests
	if !pause && len(state.Running) <= 2*len(step.Members) {
		return 0
	}
	state.Running = slices.DeleteFunc(state.Running, func(serial uint64) bool { return t.Open[serial] == nil })
	for i := 0; pause && i < len(state.Running); i++ {
		r := t.Open[state.Running[i]]
		if r.listingIn(step) != nil || r.Progress.PreemptedAt != 0 || r.Gaps.Tail || (r.ended() && !r.inFlight()) {
			continue
		}
		sitters++
		d := cmp.Or(r.Progress.SatOut, &delay{Where: step.Ref})
		d.SatOut += step.End - step.Start
		d.blame(heaviest.Party, byTokens(step, step.End-step.Start, heaviest.tokens), step.Ref)
		r.Progress.SatOut = d
	}
	return sitters
}

type prefillShare struct {
	steps.Party
	tokens int64
}

// heaviestPrefills returns the two members that prefill most: each member blames the first that is not itself.
func heaviestPrefills(step *steps.Step, members []*Request) (top [2]prefillShare) {
	if step.Shape.PrefillRequests == 0 {
		return top
	}
	for _, r := range members {
		switch l := r.listingIn(step); {
		case !l.Prefill || r.MayBeProbe:
		case l.Scheduled > top[0].tokens:
			top[0], top[1] = prefillShare{r.party(), l.Scheduled}, top[0]
		case l.Scheduled > top[1].tokens:
			top[1] = prefillShare{r.party(), l.Scheduled}
		}
	}
	return top
}

// share notes what others cost the request in a step, and what its prefill cost them.
func (r *Request) share(l *listing, step *steps.Step, heaviest [2]prefillShare, sitters int64) {
	v := &step.Verdict
	if l.PreemptedAt == 0 && !l.AfterGap {
		l.Delay = r.Progress.SatOut
	}
	r.Progress.SatOut, l.Unsplit = nil, v.Unsplit && !l.Prefill
	var own int64
	if l.Prefill {
		own = byTokens(step, v.PrefillCost, l.Scheduled)
		r.CostToOthers += own*(step.Shape.Requests-1) + byTokens(step, step.End-step.Start, l.Scheduled)*sitters
	}
	if v.PrefillCost == 0 && !v.Slow {
		return
	}
	if l.Delay == nil {
		l.Delay = &delay{Where: step.Ref}
	}
	d := l.Delay
	d.Slow, d.SlowSchedule, d.Prefill = v.Excess, v.ScheduleExcess, v.PrefillCost-own
	other := heaviest[0]
	if other.Serial == r.Serial {
		other = heaviest[1]
	}
	d.blame(other.Party, byTokens(step, v.PrefillCost, other.tokens), step.Ref)
	if v.Suspect.Serial != r.Serial {
		d.blame(v.Suspect, v.Excess+v.ScheduleExcess, step.Ref)
	}
}

func (r *Request) party() steps.Party {
	return steps.Party{Serial: r.Serial, ID: r.ID, Ref: r.Ref}
}
