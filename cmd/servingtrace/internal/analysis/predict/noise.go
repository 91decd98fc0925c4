package predict

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
)

const (
	// A step is a stall if it takes longer than usual by stallShare and by stallDeviations of the noise.
	stallShare      = 0.5
	stallDeviations = 6
	// spellSteps is how many steps of a scheduler make a spell.
	spellSteps = 32
)

func (t *timing) addStall(s timedStep, length float64) {
	t.between.Stalls[s.scheduler] = append(t.between.Stalls[s.scheduler], simulate.Stall{At: s.start, Length: length})
}

// pacedStep is a step that did not stall.
type pacedStep struct {
	*timedStep
	// usual is its time by the curve, and spell the factor of the spell that it lies in.
	usual, spell float64
}

// learnNoise splits what the curve leaves into stalls and spells, which keep their times, and factors, which are drawn at random.
func (t *timing) learnNoise(steps []timedStep) {
	bySchedulers := make([][]pacedStep, len(t.between.Stalls))
	for i := range bySchedulers {
		bySchedulers[i] = make([]pacedStep, 0, len(steps)/len(bySchedulers))
	}
	t.factors = make([]float64, 0, len(steps))
	for i := range steps {
		s := &steps[i]
		usual := t.curve.Time(s.Shape)
		if s.Time > usual*(1+max(stallShare, stallDeviations*t.curve.Noise())) {
			t.addStall(*s, s.Time-usual)
			continue
		}
		bySchedulers[s.scheduler] = append(bySchedulers[s.scheduler], pacedStep{timedStep: s, usual: usual})
	}
	var took, expected, sum float64
	for _, paced := range bySchedulers {
		t.between.Spells = append(t.between.Spells, t.learnSpells(paced))
		for _, s := range paced {
			factor := s.Time / (s.usual * s.spell)
			t.factors = append(t.factors, factor)
			took, expected, sum = took+s.Time, expected+s.usual*s.spell, sum+factor
		}
	}
	// The steps of a replay must add up to the recorded time.
	for i := range t.factors {
		t.factors[i] *= took / expected * float64(len(t.factors)) / sum
	}
	for _, stalls := range t.between.Stalls {
		slices.SortFunc(stalls, func(a, b simulate.Stall) int { return cmp.Compare(a.At, b.At) })
		for _, stall := range stalls {
			t.stalledShare += stall.Length / took
		}
	}
}

// learnSpells finds when one scheduler's machine was slower or faster than usual, and sets each step's spell.
// A slow second lets a queue grow, which as many slow steps here and there do not.
//
// Spells count only as far as they differ by more than the noise of their steps explains.
func (t *timing) learnSpells(steps []pacedStep) (spells []simulate.Spell) {
	mean, _ := t.paceOf(steps)
	var found, byChance float64
	for part := range slices.Chunk(steps, spellSteps) {
		pace, variance := t.paceOf(part)
		last := part[len(part)-1]
		spells = append(spells, simulate.Spell{Until: last.start + last.Time, Factor: pace / mean})
		found, byChance = found+(pace-mean)*(pace-mean), byChance+variance
	}
	var trust float64
	if found > byChance {
		trust = 1 - byChance/found
	}
	for i := range spells {
		// A short spell at the end rests on fewer steps.
		share := float64(min(len(steps)-i*spellSteps, spellSteps)) / spellSteps
		spells[i].Factor = 1 + share*trust*(spells[i].Factor-1)
	}
	for i := range steps {
		steps[i].spell = spells[i/spellSteps].Factor
	}
	return spells
}

// paceOf returns the time of some steps and of the gaps before them over their usual time, and the variance of that.
func (t *timing) paceOf(steps []pacedStep) (pace, variance float64) {
	times := func(s pacedStep) (took, usual float64) {
		if !s.gap.Known() || s.overlapped {
			return s.Time, s.usual
		}
		return s.Time + float64(s.gap), s.usual + t.between.Gap + t.between.GapPerRequest*s.members
	}
	var allTook, allUsual float64
	for _, s := range steps {
		took, usual := times(s)
		allTook, allUsual = allTook+took, allUsual+usual
	}
	pace = allTook / allUsual
	for _, s := range steps {
		took, usual := times(s)
		miss := (took - pace*usual) / allUsual
		variance += miss * miss
	}
	return pace, variance
}
