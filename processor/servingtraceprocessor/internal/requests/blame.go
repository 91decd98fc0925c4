package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxCalm normal steps in a row, with the suspect still there, clear it.
	maxCalm = 3
	// Above maxNoise, slow steps meet newcomers by chance. noiseSteps is about how far back it looks.
	maxNoise   = 0.05
	noiseSteps = 256
	// maxPauses bounds the prefill steps that are kept for the requests that sat them out.
	maxPauses = 32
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
	if culprit.Serial == d.Culprit.Serial {
		d.Blame += amount
	} else if culprit.Serial != 0 && amount > d.Blame {
		d.Culprit, d.Blame, d.Where = culprit, amount, where
	}
}

// engineBlame is what is kept of one engine's recent steps.
type engineBlame struct {
	Suspicion suspicion
	// Noise is the recent share of steps that were slow with no suspect.
	Noise  float64
	Pauses []pause
}

// pause is a step that only prefilled. The requests that were decoding sat it out.
type pause struct {
	Step       ids.Ref
	Start, End int64
	Culprit    steps.Party
}

// suspicion is a run of slow steps that began as one request joined.
type suspicion struct {
	Suspect steps.Party
	// Cost is what the run has cost the others, and Excess the sum of its steps' overruns.
	Cost, Excess, SlowSteps int64
	Calm                    int
	// WasSlow is whether the last step was slow, with or without a suspect.
	WasSlow bool
}

// Settle gives a closed step's times to its members, and shares out its cost.
// nextIsSlow is asked only when a run of slow steps may be beginning.
func (t *Tracker) Settle(step *steps.Step, engine int, nextIsSlow func() bool) {
	for len(t.Engines) <= engine {
		t.Engines = append(t.Engines, engineBlame{})
	}
	state := &t.Engines[engine]
	members := t.settling[:0]
	for _, serial := range step.Members {
		if r := t.Open[serial]; r != nil && r.listingIn(step) != nil {
			members = append(members, r)
		}
	}
	if step.Settled() {
		t.suspect(&state.Suspicion, step, members, func() bool { return state.Noise < maxNoise && nextIsSlow() })
		state.Noise -= state.Noise / noiseSteps
		if step.Verdict.Slow && step.Verdict.Suspect.Serial == 0 {
			state.Noise += 1.0 / noiseSteps
		}
	}
	heaviest := heaviestPrefills(step, members)
	for _, r := range members {
		l := r.listingIn(step)
		l.Start, l.End, l.Closed = step.Start, step.End, true
		r.Progress.Overlapped = r.Progress.Overlapped || step.Overlapped
		if step.Settled() {
			l.Delay = t.delayOf(r, l, step, heaviest, state.Pauses)
			r.Seen, r.Progress.LastEnd = max(r.Seen, step.End), step.End
		}
		if step.Verdict.Slow && !l.Prefill && len(step.Linked) < maxLinks && !r.MayBeProbe {
			step.Linked = append(step.Linked, r.Ref)
		}
	}
	if step.Settled() && step.Shape.PrefillRequests == step.Shape.Requests {
		state.Pauses = append(state.Pauses[max(len(state.Pauses)-maxPauses+1, 0):], pause{step.Ref, step.Start, step.End, heaviest[0].Party})
	}
	clear(members)
	t.settling = members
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

// delayOf returns nil if nothing delayed the request.
func (t *Tracker) delayOf(r *Request, l *listing, step *steps.Step, heaviest [2]prefillShare, pauses []pause) *delay {
	v := &step.Verdict
	satOut := len(pauses) > 0 && r.Progress.LastEnd != 0 && pauses[len(pauses)-1].Start >= r.Progress.LastEnd && l.PreemptedAt == 0 && !l.AfterGap
	if v.PrefillCost == 0 && !v.Slow && !satOut {
		return nil
	}
	d := &delay{Slow: v.Excess, SlowSchedule: v.ScheduleExcess, Prefill: v.PrefillCost, Where: step.Ref}
	// The cost of prefill is shared out by tokens.
	share := func(tokens int64) int64 {
		return int64(float64(v.PrefillCost) * float64(tokens) / float64(max(step.Shape.PrefillTokens, 1)))
	}
	if l.Prefill {
		own := share(l.Scheduled)
		d.Prefill -= own
		r.CostToOthers += own * (step.Shape.Requests - 1)
	}
	other := heaviest[0]
	if other.Serial == r.Serial {
		other = heaviest[1]
	}
	d.blame(other.Party, share(other.tokens), step.Ref)
	if v.Suspect.Serial != r.Serial {
		d.blame(v.Suspect, v.Excess+v.ScheduleExcess, step.Ref)
	}
	for i := len(pauses) - 1; satOut && i >= 0 && pauses[i].Start >= r.Progress.LastEnd; i-- {
		p := pauses[i]
		if d.SatOut == 0 && !v.Slow && step.Shape.PrefillRequests == 0 {
			d.Where = p.Step
		}
		d.SatOut += p.End - p.Start
		d.blame(p.Culprit, p.End-p.Start, p.Step)
		if culprit := t.Open[p.Culprit.Serial]; culprit != nil {
			culprit.CostToOthers += p.End - p.Start
		}
	}
	return d
}

// suspect follows a run of slow steps, and names its suspect in the step's verdict.
func (t *Tracker) suspect(s *suspicion, step *steps.Step, members []*Request, confirmed func() bool) {
	v := &step.Verdict
	excess, wasSlow := v.Excess+v.ScheduleExcess, s.WasSlow
	if s.Suspect.Serial != 0 && !slices.Contains(step.Members, s.Suspect.Serial) {
		// It has left. If most of the slowness left with it, the cost is its own.
		if r := t.Open[s.Suspect.Serial]; r != nil && excess < s.Excess/s.SlowSteps/2 {
			r.CostToOthers += s.Cost
		}
		*s = suspicion{}
	}
	if v.Slow && !wasSlow && s.Suspect.Serial == 0 {
		// One slow step that happens to meet a newcomer is no evidence.
		if joined := onlyNewcomer(step, members); joined != nil && confirmed() {
			s.Suspect = joined.party()
		}
	}
	s.WasSlow = v.Slow
	switch {
	case s.Suspect.Serial == 0:
	case v.Slow:
		v.Suspect = s.Suspect
		s.Cost, s.Excess, s.SlowSteps, s.Calm = s.Cost+excess*(step.Shape.Requests-1), s.Excess+excess, s.SlowSteps+1, 0
	case s.Calm+1 >= maxCalm:
		*s = suspicion{}
	default:
		s.Calm++
	}
}

// onlyNewcomer returns the one member for which this is the first step or the
// first decode step. A prefill step's bound is loose, so a
// request's effect may first show when it decodes.
func onlyNewcomer(step *steps.Step, members []*Request) (found *Request) {
	for _, r := range members {
		if !r.listingIn(step).Joins {
			continue
		}
		if found != nil || r.MayBeProbe {
			return nil
		}
		found = r
	}
	return found
}

func (t *Tracker) suspected(r *Request) bool {
	return slices.ContainsFunc(t.Engines, func(e engineBlame) bool { return e.Suspicion.Suspect.Serial == r.Serial })
}

func (r *Request) party() steps.Party {
	return steps.Party{Serial: r.Serial, ID: r.ID, Ref: r.Ref}
}
