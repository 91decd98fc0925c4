package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxCalm normal steps in a row, with the suspect still there, clear it.
	maxCalm = 3
	// Above maxNoise, slow steps meet newcomers by chance. noiseSteps is about how far back it looks.
	maxNoise   = 0.05
	noiseSteps = 256
)

// suspicion follows one engine's slow steps.
type suspicion struct {
	Run slowRun
	// WasSlow is whether the last step that could be judged was slow.
	WasSlow bool
	// Noise is the recent share of steps that were slow for no reason found.
	Noise float64
}

// slowRun is a run of slow steps that began as one request joined.
type slowRun struct {
	Suspect steps.Party
	// Cost is what the run has cost the others, and Excess the sum of its steps' overruns.
	Cost, Excess, Steps int64
	Calm                int
}

// suspect names a slow step's suspect in its verdict.
func (t *Tracker) suspect(s *suspicion, step *steps.Step, members []*Request, confirmed func() bool) {
	v, run := &step.Verdict, &s.Run
	// A step that prefills has a loose bound, so its not being slow says nothing.
	if !v.Slow && (!v.Judged || step.Shape.PrefillRequests > 0) {
		return
	}
	excess := v.Excess + v.ScheduleExcess
	if run.Suspect.Serial != 0 && !slices.Contains(step.Members, run.Suspect.Serial) {
		t.judgeAbsence(s, excess)
	}
	// One slow step that happens to meet a newcomer is no evidence.
	if v.Slow && !s.WasSlow && run.Suspect.Serial == 0 && s.Noise < maxNoise {
		if joined := onlyNewcomer(step, members); joined != nil && confirmed() {
			run.Suspect = joined.party()
		}
	}
	s.WasSlow = v.Slow
	s.Noise -= s.Noise / noiseSteps
	switch present := run.Suspect.Serial != 0 && slices.Contains(step.Members, run.Suspect.Serial); {
	case present && v.Slow:
		v.Suspect = run.Suspect
		run.Cost, run.Excess, run.Steps, run.Calm = run.Cost+excess*(step.Shape.Requests-1), run.Excess+excess, run.Steps+1, 0
	case present && run.Calm+1 >= maxCalm:
		*run = slowRun{}
	case present:
		run.Calm++
	case v.Slow:
		s.Noise += 1.0 / noiseSteps
	}
}

// judgeAbsence is told the overrun of a step without the suspect. If most of the
// slowness left with it, the cost is its own.
func (t *Tracker) judgeAbsence(s *suspicion, excess int64) {
	r := t.Open[s.Run.Suspect.Serial]
	switch {
	case excess >= s.Run.Excess/s.Run.Steps/2:
		s.Noise += float64(s.Run.Steps) / noiseSteps
	case r != nil && !r.ended():
		return // It only sits this step out.
	case r != nil:
		r.CostToOthers += s.Run.Cost
	}
	s.Run = slowRun{}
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
	return slices.ContainsFunc(t.Engines, func(e engineBlame) bool { return e.Suspicion.Run.Suspect.Serial == r.Serial })
}
