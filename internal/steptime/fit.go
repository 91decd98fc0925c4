package steptime

import (
	"math"
	"slices"
)

const (
	// outlierDeviations is how far from its usual time a step may lie and still count in full.
	outlierDeviations = 4
	// firstNoise is assumed until the noise has been measured.
	firstNoise = 0.05
	// medianToDeviation turns the median of a normal variable's absolute value into its standard deviation.
	medianToDeviation = 1.4826
)

// Sample is a step and how long it took.
type Sample struct {
	Shape Shape
	Time  float64
}

func (s Sample) valid() bool { return s.Shape.valid() && s.Time > 0 && !math.IsInf(s.Time, 0) }

// Fit returns the curve of steps that are all at hand, or nil if none has tokens and a time.
// Outliers are left out.
func Fit(samples []Sample) *Curve {
	if invalid := func(s Sample) bool { return !s.valid() }; slices.ContainsFunc(samples, invalid) {
		samples = slices.DeleteFunc(slices.Clone(samples), invalid)
	}
	_, curve := fitRobustly(samples)
	return curve
}

// fitRobustly takes valid samples. It also returns the sums of those that it kept.
func fitRobustly(samples []Sample) (kept sums, curve *Curve) {
	if len(samples) == 0 {
		return kept, nil
	}
	// Weighted by its own time, a stalled step counts for next to nothing.
	var seen Extent
	for _, s := range samples {
		kept.add(s.Shape, s.Time, s.Time)
		seen.include(s.Shape)
	}
	curve = kept.fit(firstNoise, seen)

	usual, misses := make([]float64, len(samples)), make([]float64, len(samples))
	for range 3 {
		for i, s := range samples {
			usual[i] = max(curve.Time(s.Shape), s.Time/100)
			misses[i] = math.Abs(s.Time/usual[i] - 1)
		}
		slices.Sort(misses)
		noise := max(medianToDeviation*misses[len(misses)/2], leastNoise)
		// Rare sizes may lie off the curve by more than the noise.
		limit := outlierDeviations * (noise + cellSpread)
		kept = sums{}
		for i, s := range samples {
			if math.Abs(s.Time/usual[i]-1) <= limit {
				kept.add(s.Shape, s.Time, usual[i])
			}
		}
		curve = kept.fit(noise, seen)
	}
	return kept, curve
}
