package predict

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const (
	// A gap between steps is a stall if it is longer than usual by a step and by leastGapStall.
	leastGapStall = 0.02
	// usualEmptyPass is the millisecond for which MindIE sleeps after a pass that schedules nothing, and that pass.
	usualEmptyPass = 0.0013
	// leastGaps with and without an empty pass are needed to measure it.
	leastGaps = 10
)

// learnEmptyPass finds what it costs to try a prefill in vain, and takes that out of the steps' gaps.
func (t *timing) learnEmptyPass(steps []timedStep) {
	var with, without records.Sample
	for _, s := range steps {
		if s.keptWaiting {
			with.Add(s.gap)
		} else {
			without.Add(s.gap)
		}
	}
	t.between.EmptyPass = usualEmptyPass
	if min(len(with), len(without)) >= leastGaps {
		t.between.EmptyPass = float64(max(with.Median()-without.Median(), 0))
	}
	for i := range steps {
		if s := &steps[i]; s.keptWaiting {
			s.gap = max(s.gap-records.Value(t.between.EmptyPass), 0)
		}
	}
}

// learnGaps fits a line to the time between steps, by the number of members. It leaves each gap as it counted it.
func (t *timing) learnGaps(steps []timedStep) {
	launch := records.Gather(steps, func(s timedStep) records.Value { return s.launch }).Median().Or(0)
	between := func(s timedStep) records.Value { return s.gap + s.launch.Or(launch) - launch }
	usual := float64(records.Gather(steps, between).Median())
	var gaps lineFit
	for i := range steps {
		s := &steps[i]
		gap := float64(between(*s))
		if !s.gap.Known() {
			continue
		}
		if gap-usual > leastGapStall && gap-usual > t.curve.Time(s.Shape) {
			t.addStall(*s, gap-usual)
			gap = usual
		}
		gaps.add(s.members, gap)
		s.gap = records.Value(gap)
	}
	t.between.Launch = float64(launch)
	t.between.Gap, t.between.GapPerRequest = gaps.line()
}

// lineFit fits times to the members of steps. Its zero value is ready for use.
type lineFit struct{ count, sumX, sumY, sumXX, sumXY float64 }

func (f *lineFit) add(members, time float64) {
	f.count++
	f.sumX, f.sumXX = f.sumX+members, f.sumXX+members*members
	f.sumY, f.sumXY = f.sumY+time, f.sumXY+members*time
}

// line returns a fixed time and one for each member. Neither is negative.
func (f *lineFit) line() (fixed, perMember float64) {
	if f.count == 0 {
		return 0, 0
	}
	// Adding 1 to the variance keeps a batch that hardly varies from giving a wild slope.
	meanX, meanY := f.sumX/f.count, max(f.sumY/f.count, 0)
	slope := (f.sumXY/f.count - meanX*meanY) / (f.sumXX/f.count - meanX*meanX + 1)
	perMember = min(max(slope, 0), meanY/meanX)
	return meanY - perMember*meanX, perMember
}
