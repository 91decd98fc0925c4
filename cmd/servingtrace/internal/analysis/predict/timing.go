package predict

import (
	"fmt"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

// timing is how long a pool's work took, in seconds.
type timing struct {
	curve *steptime.Curve
	// factors holds the recorded steps' times over the curve's.
	factors []float64
	// between has no Step.
	between simulate.Timing
	// stalledShare is the stalls' time over all other time in steps.
	stalledShare float64
	host         hostTime
	hasContexts  bool
	// largestGraph is nil where steps do not run as graphs.
	largestGraph func(engine.Values) int
}

// timedStep is a step with what passed before it.
type timedStep struct {
	steptime.Sample
	scheduler int
	start     float64
	// gap runs from the result that its pass waited for until that pass, and launch from there to its start.
	// Each is unknown where the recording does not show it. members is the size of the step that gave that result.
	gap, launch records.Value
	members     float64
	// overlapped is whether it was handed over while the step before still ran.
	overlapped bool
	// keptWaiting is whether it only decodes, although a request could have been prefilled if there were room.
	keptWaiting bool
}

func (m *Model) learnTiming(pool *Pool, origin int64, givenHostTime string) (err error) {
	t, all := &pool.timing, pool.steps()
	t.hasContexts = 2*len(records.Gather(all, (*records.Step).ContextTokens)) > len(all)
	if pool.stated()["enforce-eager"] != "true" {
		t.largestGraph = m.Engine.Scheduling.LargestGraph
	}
	steps := pool.timedSteps(origin)
	if len(steps) < leastPoolSteps {
		return fmt.Errorf("no prediction: the recording gives the tokens and the time of only %d steps of a kind", len(steps))
	}
	async := pool.Settings[engine.Async] != 0
	if t.host, err = learnHostTime(all, steps, givenHostTime, async); err != nil {
		return err
	}
	if async {
		t.host.takeOut(steps)
	}
	t.curve = fitCurve(steps)
	t.between.Stalls = make([][]simulate.Stall, pool.Replicas)
	if m.Engine.Scheduling.Policy == engine.PrefillFirst && pool.Settings[engine.Chunking] == 0 && pool.Role == "" {
		t.learnEmptyPass(steps)
	}
	t.learnGaps(steps)
	t.learnNoise(steps)
	return nil
}

func fitCurve(steps []timedStep) *steptime.Curve {
	samples := make([]steptime.Sample, len(steps))
	for i := range steps {
		samples[i] = steps[i].Sample
	}
	return steptime.Fit(samples)
}

// adapt makes a shape like those that were learned from.
func (t *timing) adapt(shape steptime.Shape, settings *engine.Values) steptime.Shape {
	if !t.hasContexts {
		shape.DecodeContext, shape.PrefillContext, shape.PrefillPairs = 0, 0, 0
	}
	shape.Eager = t.largestGraph != nil && shape.Tokens() > int64(t.largestGraph(*settings))
	return shape
}

func (p *Pool) timedSteps(origin int64) (timed []timedStep) {
	timed = make([]timedStep, 0, len(p.steps()))
	for index, scheduler := range p.schedulers {
		for i, s := range scheduler.Steps {
			known := s.Tokens() > 0 && s.PrefillTokens().Known() && (s.ContextTokens().Known() || !p.timing.hasContexts)
			if !known || s.Duration().Or(0) <= 0 {
				continue
			}
			step := timedStep{scheduler: index, start: seconds(s.Execute.Start - origin), gap: records.Unknown}
			step.Shape, step.Time = p.timing.adapt(shapeOf(s), &p.Settings), seconds(s.Execute.End-s.Execute.Start)
			step.launch = records.Value(seconds(s.Execute.Start - s.Start))
			step.overlapped = s.Overlapped()
			step.keptWaiting = s.PrefillTokens() == 0 && s.Get(measure.Waiting) > 0 && s.Get(measure.Swapped).Or(0) == 0
			if i > 0 && followsAtOnce(scheduler.Steps[i-1], s, p.Role) {
				step.setGap(scheduler.Steps[:i+1], p.Settings[engine.Async] != 0)
			}
			timed = append(timed, step)
		}
	}
	return timed
}

func shapeOf(s *records.Step) steptime.Shape {
	count := func(v records.Value) int64 { return int64(max(v.Or(0), 0)) }
	prefillContext := s.Get(measure.BatchPrefillContext).Or(0)
	return steptime.Shape{
		DecodeTokens:    count(s.Tokens() - s.PrefillTokens()),
		PrefillTokens:   count(s.PrefillTokens()),
		PrefillRequests: count(s.PrefillRequests()),
		DecodeContext:   count(s.ContextTokens() - prefillContext),
		PrefillContext:  count(prefillContext),
		PrefillPairs:    count(s.Get(measure.BatchPrefillPairs)),
	}
}

// followsAtOnce reports whether the scheduler had work between two steps.
func followsAtOnce(before, step *records.Step, role string) bool {
	switch {
	case step.Overlapped():
		return true
	case role == semconv.Prefill:
		return before.Get(measure.Waiting) > 0
	case role == semconv.Decode:
		// A request decodes here from its first step, so only the gap's length tells that from being idle.
		return records.Milliseconds(step.Start-before.End) < before.Duration()
	}
	return decodeRequests(step) > 0
}

// setGap takes the scheduler's steps up to this one.
func (t *timedStep) setGap(steps []*records.Step, async bool) {
	step, awaited := steps[len(steps)-1], steps[len(steps)-2]
	if async {
		// Whatever the device waited is the price of this step, and its pass waited for the step before the last.
		t.Time, t.launch = max(seconds(step.Execute.End-awaited.Execute.End), t.Time), records.Unknown
		if len(steps) < 3 || !step.Overlapped() || !awaited.Overlapped() {
			return
		}
		awaited = steps[len(steps)-3]
	}
	t.gap = records.Value(max(seconds(step.Start-awaited.Execute.End), 0))
	t.members = float64(awaited.BatchSize().Or(1))
}
