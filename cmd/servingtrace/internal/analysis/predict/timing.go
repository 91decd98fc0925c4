package predict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

const (
	// A step is a stall if it takes longer than usual by stallShare and by stallDeviations of the noise.
	stallShare      = 0.5
	stallDeviations = 6
	// A gap between steps is a stall if it is longer than usual by a step and by leastGapStall.
	leastGapStall = 0.02
	// usualHostTime is assumed for the worker's preparation of a step, where it was not recorded.
	usualHostTime = 0.002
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
	// hostTime is the part of a step that asynchronous scheduling hides.
	hostTime        float64
	hostTimeAssumed bool
	hasContexts     bool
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
}

func (m *Model) learnTiming(pool *Pool, origin int64, givenHostTime string) error {
	t, all := &pool.timing, pool.steps()
	t.hasContexts = 2*len(records.Gather(all, (*records.Step).ContextTokens)) > len(all)
	if pool.stated()["enforce-eager"] != "true" {
		t.largestGraph = m.Engine.Scheduling.LargestGraph
	}
	steps := pool.timedSteps(origin)
	if len(steps) < leastPoolSteps {
		return fmt.Errorf("no prediction: the recording gives the tokens and the time of only %d steps of a kind", len(steps))
	}
	samples := make([]steptime.Sample, len(steps))
	for i := range steps {
		samples[i] = steps[i].Sample
	}
	t.curve = steptime.Fit(samples)
	t.between.Stalls = make([][]simulate.Stall, pool.Replicas)
	t.learnGaps(steps)
	t.learnNoise(steps)
	return t.learnHostTime(all, givenHostTime)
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
	for index, scheduler := range p.schedulers {
		for i, s := range scheduler.Steps {
			known := s.Tokens() > 0 && s.PrefillTokens().Known() && (s.ContextTokens().Known() || !p.timing.hasContexts)
			if !known || s.Duration().Or(0) <= 0 {
				continue
			}
			step := timedStep{scheduler: index, start: seconds(s.Execute.Start - origin), gap: records.Unknown}
			step.Shape, step.Time = p.timing.adapt(shapeOf(s), &p.Settings), seconds(s.Execute.End-s.Execute.Start)
			step.launch = records.Value(seconds(s.Execute.Start - s.Start))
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

// learnGaps fits a line to the time between steps, by the number of members.
func (t *timing) learnGaps(steps []timedStep) {
	launch := records.Gather(steps, func(s timedStep) records.Value { return s.launch }).Median().Or(0)
	between := func(s timedStep) records.Value { return s.gap + s.launch.Or(launch) - launch }
	usual := float64(records.Gather(steps, between).Median())
	var count, sumX, sumY, sumXX, sumXY float64
	for _, s := range steps {
		gap := float64(between(s))
		if !s.gap.Known() {
			continue
		}
		if gap-usual > max(leastGapStall, t.curve.Time(s.Shape)) {
			t.addStall(s, gap-usual)
			gap = usual
		}
		count++
		sumX, sumXX = sumX+s.members, sumXX+s.members*s.members
		sumY, sumXY = sumY+gap, sumXY+s.members*gap
	}
	t.between.Launch = float64(launch)
	if count == 0 {
		return
	}
	// Adding 1 to the variance keeps a batch that hardly varies from giving a wild slope.
	meanX, meanY := sumX/count, max(sumY/count, 0)
	slope := (sumXY/count - meanX*meanY) / (sumXX/count - meanX*meanX + 1)
	t.between.GapPerRequest = min(max(slope, 0), meanY/meanX)
	t.between.Gap = meanY - t.between.GapPerRequest*meanX
}

func (t *timing) addStall(s timedStep, length float64) {
	t.between.Stalls[s.scheduler] = append(t.between.Stalls[s.scheduler], simulate.Stall{At: s.start, Length: length})
}

// learnNoise splits what the curve leaves into stalls, which keep their times, and factors, which are drawn at random.
func (t *timing) learnNoise(steps []timedStep) {
	var took, expected, sum float64
	for _, s := range steps {
		usual := t.curve.Time(s.Shape)
		if s.Time > usual*(1+max(stallShare, stallDeviations*t.curve.Noise())) {
			t.addStall(s, s.Time-usual)
			continue
		}
		t.factors = append(t.factors, s.Time/usual)
		took, expected, sum = took+s.Time, expected+usual, sum+s.Time/usual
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

func (t *timing) learnHostTime(steps []*records.Step, given string) error {
	shortest := float64(records.Gather(steps, (*records.Step).Duration).Percentile(5)) / 1000
	if given != "" {
		duration, err := time.ParseDuration(given)
		if err != nil || duration < 0 {
			return fmt.Errorf("--recorded: %s must be a duration, such as 2ms, not %q", hostTimeName, given)
		}
		t.hostTime = duration.Seconds()
		return nil
	}
	if recorded := records.GatherMeasurement(steps, measure.HostTime); 2*len(recorded) > len(steps) {
		t.hostTime = float64(recorded.Median()) / 1000
		return nil
	}
	t.hostTime, t.hostTimeAssumed = min(usualHostTime, shortest/4), true
	return nil
}
