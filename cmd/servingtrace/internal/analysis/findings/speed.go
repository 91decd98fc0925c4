package findings

import (
	"math"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

const (
	// Steps are held against the model in blocks, of which half must be of a shape that it knows.
	blockSteps = 32
	// The model knows a shape if its standard error is under this share.
	maxModelError = 0.05
	// leastSpeedFactor is by how much the steps must have become slower or faster.
	leastSpeedFactor = 1.3
	// A change needs so many blocks on either side, and must hold for lastingTime,
	// or for lastingTimeAtEnd and to the end of the recording.
	leastBlocks      = 4
	lastingTime      = int64(30 * time.Second)
	lastingTimeAtEnd = int64(5 * time.Second)
)

// speedChange is a stretch of steps that took a factor as long as like ones did before it.
type speedChange struct {
	steps  []*records.Step
	factor value
}

func (c speedChange) length() int64 {
	return c.steps[len(c.steps)-1].Execute.End - c.steps[0].Execute.Start
}

// lost returns the request time that it cost. That is negative if the steps became faster.
func (c speedChange) lost() value {
	return records.Sum(c.steps, func(s *records.Step) value { return requestTime(s, s.Duration()) }) * (1 - 1/c.factor)
}

func (a analysis) speedChange() *Finding {
	steps := slices.DeleteFunc(records.Certain(a.Steps), func(s *records.Step) bool {
		return s.Suspect != "" || !s.Tokens().Known() || !s.PrefillTokens().Known()
	})
	changes := findSpeedChanges(steps)
	if len(changes) == 0 {
		return nil
	}
	f := &Finding{
		Kind: "speed_change", Title: "The engine became faster, and stayed so", Share: records.Unknown,
		Try: "Look at what changed on the host at that time: other load on its cores or device, " +
			"clocks that dropped for heat or power, or a profiler that was switched on or off.",
	}
	change := changes[0]
	if costliest, lost := worst(changes, speedChange.lost); lost > 0 {
		change, f.Title, f.Share = costliest, "The engine became slower, and stayed so", lost/a.total
	}
	first := change.steps[0]
	f.Example = first.Trace
	f.note("From %s, steps took %s times as long as like ones before.",
		time.Unix(0, first.Execute.Start).UTC().Format(time.RFC3339), change.factor.Short())
	f.note("That held for %s and %d steps.", records.Milliseconds(change.length()).Duration(), len(change.steps))
	return f
}

// findSpeedChanges learns step time as the steps come. It stops learning while they differ from what it has learned.
func findSpeedChanges(steps []*records.Step) (changes []speedChange) {
	var model steptime.Model
	learned := 0
	for at := 0; at < len(steps); {
		end := at
		if learned >= leastBlocks*blockSteps && model.Curve() != nil {
			end = endOfDeviation(model.Curve(), steps, at)
		}
		if end == at {
			end = min(at+blockSteps, len(steps))
			for _, step := range steps[at:end] {
				model.Learn(shapeOf(step), float64(step.Duration()))
			}
			learned += end - at
		} else if change, lasts := changeIn(model.Curve(), steps, at, end); lasts {
			changes = append(changes, change)
		}
		at = end
	}
	return changes
}

// endOfDeviation returns where the blocks from a step on stop being all slower, or all faster, than the curve.
// A change that has lasted is held to half the factor, so that noise does not cut it in two.
func endOfDeviation(curve *steptime.Curve, steps []*records.Step, from int) (end int) {
	var direction float64
	least := math.Log(leastSpeedFactor)
	for end = from; end < len(steps); end = min(end+blockSteps, len(steps)) {
		ratios := ratiosTo(curve, steps[end:min(end+blockSteps, len(steps))])
		if len(ratios) < blockSteps/2 {
			if end == from {
				break
			}
			continue
		}
		deviation := math.Log(float64(ratios.Median()))
		if end == from {
			direction = math.Copysign(1, deviation)
		}
		if direction*deviation < least {
			break
		}
		least = math.Log(leastSpeedFactor) / 2
	}
	return end
}

// changeIn reports whether a deviation lasted, and finds the step with which it began.
func changeIn(curve *steptime.Curve, steps []*records.Step, from, end int) (change speedChange, lasts bool) {
	ratios := ratiosTo(curve, steps[from:end])
	change = speedChange{steps: steps[from:end], factor: ratios.Median()}
	longEnough := change.length() >= lastingTime || (end == len(steps) && change.length() >= lastingTimeAtEnd)
	if !longEnough || len(ratios) < leastBlocks*blockSteps || max(change.factor, 1/change.factor) < leastSpeedFactor {
		return change, false
	}
	// Going back in time, the sum rises while the steps are nearer to the new speed than to the old.
	size := math.Log(float64(change.factor))
	var sum, highest float64
	for i := from + blockSteps - 1; i >= from-blockSteps; i-- {
		sum += math.Log(float64(steps[i].Duration())/curve.Time(shapeOf(steps[i])))/size - 0.5
		if sum > highest {
			highest, change.steps = sum, steps[i:end]
		}
	}
	return change, true
}

// ratiosTo returns the steps' times over the curve's, for the shapes that it knows.
func ratiosTo(curve *steptime.Curve, steps []*records.Step) records.Sample {
	return records.Gather(steps, func(s *records.Step) value {
		usual := curve.Estimate(shapeOf(s))
		if usual.Extrapolated || usual.Error > maxModelError*usual.Value {
			return records.Unknown
		}
		return s.Duration() / value(usual.Value)
	})
}

func shapeOf(s *records.Step) steptime.Shape {
	prefillContext := s.Get(measure.BatchPrefillContext).Or(0)
	return steptime.Shape{
		DecodeTokens:    int64(s.Tokens() - s.PrefillTokens()),
		PrefillTokens:   int64(s.PrefillTokens()),
		PrefillRequests: int64(s.PrefillRequests().Or(0)),
		DecodeContext:   int64((s.ContextTokens() - prefillContext).Or(0)),
		PrefillContext:  int64(prefillContext),
		PrefillPairs:    int64(s.Get(measure.BatchPrefillPairs).Or(0)),
	}
}
