package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxNormalStreak normal steps in a row, with the suspect still there, clear it.
	maxNormalStreak = 3
	// Above maxNoise, slow steps meet newcomers by chance. noiseSteps is about how far back it looks.
	maxNoise   = 0.05
	noiseSteps = 256
	// Fewer than leastSlowSteps can begin and end with a request by chance.
	leastSlowSteps = 3
	// Sampling points at a request if it grew most in one of sampledOneIn slow steps.
	// The rest of what its parameters cost falls outside that stage, in building the output.
	sampledOneIn = 4
)

// suspicion follows one scheduler's slow steps.
type suspicion struct {
	run slowRun
	// wasSlow is whether the last step that could be judged was slow.
	wasSlow bool
	// noise is the recent share of steps that were slow for no reason found.
	noise float64
}

// slowRun is a run of slow steps that began as one request joined. It is zero if there is none.
type slowRun struct {
	suspect steps.RequestRef
	steps   int64
	// excess is the sum of its steps' overruns, and cost what they have cost the other members.
	excess, cost int64
	normalStreak int
	// sampled counts the steps in which sampling grew most.
	sampled int64
	// named is whether there is evidence against the request, besides the moment at which it joined.
	named bool
}

func (run *slowRun) active() bool { return run.suspect.Serial != 0 }

// findSuspect names a slow step's candidate and suspect in its verdict.
func (t *Tracker) findSuspect(s *suspicion, step *steps.Step, members []*Request, confirmed func() bool) {
	v, run := &step.Verdict, &s.run
	// A step that prefills has a loose bound, so its not being slow says nothing.
	if !v.Slow && (!v.Judged || step.Shape.PrefillRequests > 0) {
		return
	}
	excess := v.Excess + v.ScheduleExcess
	if run.active() && !slices.Contains(step.Members, run.suspect.Serial) {
		t.judgeAbsence(s, excess, members)
	}
	// One slow step that happens to meet a newcomer is no evidence.
	if beginsRun := v.Slow && !s.wasSlow && !run.active(); beginsRun && s.noise < maxNoise {
		if joined := onlyNewcomer(step, members); joined != nil && confirmed() {
			run.suspect, run.named = joined.ref(), joined.asksForMoreThan(members)
		}
	}
	s.wasSlow = v.Slow
	s.noise -= s.noise / noiseSteps
	switch present := run.active() && slices.Contains(step.Members, run.suspect.Serial); {
	case present && v.Slow:
		run.add(step)
	case present && run.normalStreak+1 >= maxNormalStreak:
		*run = slowRun{}
	case present:
		run.normalStreak++
	case v.Slow:
		s.noise += 1.0 / noiseSteps
	}
}

// add counts a slow step that the request is in, and says in the step's verdict what is known against it.
func (run *slowRun) add(step *steps.Step) {
	v := &step.Verdict
	excess := v.Excess + v.ScheduleExcess
	run.steps++
	run.excess += excess
	run.cost += excess * (step.Shape.Requests - 1)
	run.normalStreak = 0
	if v.SamplingGrew {
		run.sampled++
	}
	run.named = run.named || sampledOneIn*run.sampled >= run.steps
	v.Candidate = run.suspect.Serial
	if run.named {
		v.Suspect = run.suspect
	}
}

// asksForMoreThan reports whether it asks for more log probabilities than any other member.
func (r *Request) asksForMoreThan(members []*Request) bool {
	asked := func(member *Request) int64 {
		return attribute[int64](member, semconv.RequestLogprobs) + attribute[int64](member, semconv.RequestPromptLogprobs)
	}
	own := asked(r)
	return own != 0 && !slices.ContainsFunc(members, func(other *Request) bool {
		// A negative count asks for the whole vocabulary.
		theirs := asked(other)
		return other != r && (theirs < 0 || (own > 0 && theirs >= own))
	})
}

// judgeAbsence is told the overrun and the members of a step without the request.
// If the steps were slow until it left, and most of that left with it, the cost is its own.
func (t *Tracker) judgeAbsence(s *suspicion, excess int64, members []*Request) {
	run := &s.run
	r := t.withSerial(run.suspect.Serial)
	slowThroughout := run.steps >= leastSlowSteps && run.normalStreak == 0
	switch {
	case excess >= run.excess/run.steps/2:
		s.noise += float64(run.steps) / noiseSteps
	case r != nil && !r.ended():
		return // It only sits this step out.
	case r != nil && (run.named || slowThroughout):
		r.CostToOthers += run.cost
		r.SlowedSteps += run.steps
		for _, victim := range members {
			if unproven := victim.account.unproven; unproven.Serial == r.Serial {
				t.changing(victim).account.charge(&run.suspect, unproven.Amount)
			}
		}
	}
	*run = slowRun{}
}

// unproven is the time that slow steps cost a request while a candidate was not named.
type unproven struct {
	Serial uint64
	Amount int64
}

func (u *unproven) add(candidate uint64, amount int64) {
	if u.Serial != candidate {
		*u = unproven{Serial: candidate}
	}
	u.Amount += amount
}

// onlyNewcomer returns the one member for which this is the first step or the first decode
// step, or nil. A prefill step's bound is loose, so a request's effect may first show when it decodes.
func onlyNewcomer(step *steps.Step, members []*Request) (found *Request) {
	for _, r := range members {
		if !r.entryOf(step).Joins {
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
	for _, state := range t.blame {
		if state.suspicion.run.suspect.Serial == r.Serial {
			return true
		}
	}
	return false
}
