package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxNormalStreak normal steps in a row, with the suspect still there, clear it.
	maxNormalStreak = 3
	// Above maxNoise, slow steps meet newcomers by chance. noiseSteps is about how far back it looks.
	maxNoise   = 0.05
	noiseSteps = 256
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
}

func (run *slowRun) active() bool { return run.suspect.Serial != 0 }

// findSuspect names a slow step's suspect in its verdict.
func (t *Tracker) findSuspect(s *suspicion, step *steps.Step, members []*Request, confirmed func() bool) {
	v, run := &step.Verdict, &s.run
	// A step that prefills has a loose bound, so its not being slow says nothing.
	if !v.Slow && (!v.Judged || step.Shape.PrefillRequests > 0) {
		return
	}
	excess := v.Excess + v.ScheduleExcess
	if run.active() && !slices.Contains(step.Members, run.suspect.Serial) {
		t.judgeAbsence(s, excess)
	}
	// One slow step that happens to meet a newcomer is no evidence.
	if beginsRun := v.Slow && !s.wasSlow && !run.active(); beginsRun && s.noise < maxNoise {
		if joined := onlyNewcomer(step, members); joined != nil && confirmed() {
			run.suspect = joined.ref()
		}
	}
	s.wasSlow = v.Slow
	s.noise -= s.noise / noiseSteps
	switch present := run.active() && slices.Contains(step.Members, run.suspect.Serial); {
	case present && v.Slow:
		v.Suspect = run.suspect
		run.steps++
		run.excess += excess
		run.cost += excess * (step.Shape.Requests - 1)
		run.normalStreak = 0
	case present && run.normalStreak+1 >= maxNormalStreak:
		*run = slowRun{}
	case present:
		run.normalStreak++
	case v.Slow:
		s.noise += 1.0 / noiseSteps
	}
}

// judgeAbsence is told the overrun of a step without the suspect. If most of the
// slowness left with it, the cost is its own.
func (t *Tracker) judgeAbsence(s *suspicion, excess int64) {
	r := t.withSerial(s.run.suspect.Serial)
	switch {
	case excess >= s.run.excess/s.run.steps/2:
		s.noise += float64(s.run.steps) / noiseSteps
	case r != nil && !r.ended():
		return // It only sits this step out.
	case r != nil:
		r.CostToOthers += s.run.cost
	}
	s.run = slowRun{}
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
