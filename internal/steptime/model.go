package steptime

import "math"

const (
	// warmSteps are kept as they are and fitted together, so that a stall among the first steps does no harm.
	warmSteps = 32
	// The curve is fitted again when the steps have grown by a quarter, and at least every longestWait steps.
	// A step that it knows little about shortens the wait by surpriseWeight.
	longestWait    = 1024
	surpriseWeight = 32
	// A step counts half after halfLife more steps.
	halfLife = 8192
	// lastingChange is how many more outliers on one side than other steps make the model start afresh.
	lastingChange = 48
)

// Model learns from steps as they come, in bounded memory. Its zero value is ready for use.
type Model struct {
	progress
	first []Sample
	sums  sums
	curve *Curve
}

// progress is the part of a Model that has a fixed size.
type progress struct {
	Steps int64
	// Wait counts down to the next fit.
	Wait int64
	// Slower and Faster count the recent outliers, less the other steps.
	Slower, Faster int64
	Noise          float64
	Seen           Extent
}

// Curve returns the latest fit. It is nil for the first few dozen steps, and again after a lasting change of speed.
func (m *Model) Curve() *Curve { return m.curve }

// EarlyCurve fits the steps so far while Curve is nil, anew at each call. It is nil for the first few steps.
func (m *Model) EarlyCurve() *Curve {
	const leastSteps = 3
	if len(m.first) < leastSteps {
		return nil
	}
	return Fit(m.first)
}

// Learn takes in a step. It ignores one that has no tokens, a negative size or no time.
func (m *Model) Learn(shape Shape, time float64) {
	sample := Sample{shape, time}
	if !sample.valid() {
		return
	}
	m.Steps++
	m.Seen.include(shape)
	if m.curve == nil {
		m.warmUp(sample)
		return
	}
	m.add(sample)
	if max(m.Slower, m.Faster) >= lastingChange {
		*m = Model{}
		return
	}
	if m.Wait--; m.Wait <= 0 && len(m.sums.cells) > 0 {
		m.curve = m.sums.fit(m.Noise, m.Seen)
		m.Wait = min(m.Steps/4, longestWait)
	}
	if m.Steps%halfLife == 0 {
		m.sums.fade()
	}
}

func (m *Model) warmUp(sample Sample) {
	m.first = append(m.first, sample)
	if len(m.first) == warmSteps {
		m.sums, m.curve = fitRobustly(m.first)
		m.first, m.Noise, m.Wait = nil, m.curve.Noise(), warmSteps/4
	}
}

// add puts a step into the sums, unless it is an outlier.
func (m *Model) add(s Sample) {
	expected := m.curve.Estimate(s.Shape)
	usual := max(expected.Value, s.Time/100)
	miss, doubt := s.Time/usual-1, expected.Error/usual
	m.Slower, m.Faster = max(m.Slower-1, 0), max(m.Faster-1, 0)
	if expected.Extrapolated || doubt > m.Noise+cellSpread {
		m.Wait -= surpriseWeight
	} else {
		m.learnNoise(math.Abs(miss))
	}

	// Beyond what was seen the curve is no judge. A stall there has little weight, by its own length.
	limit := outlierDeviations * (m.Noise + cellSpread + doubt)
	switch {
	case expected.Extrapolated || math.Abs(miss) <= limit:
		m.sums.add(s.Shape, s.Time, min(max(usual, s.Time/1.5), s.Time*1.5))
	case miss > 0:
		m.Slower += 2
		// It is not left out altogether, or a size whose steps all lie off the curve would never be learned.
		m.sums.add(s.Shape, s.Time, s.Time*miss/limit*outlierDeviations)
	default:
		m.Faster += 2
		m.sums.add(s.Shape, s.Time, usual*outlierDeviations)
	}
}

// learnNoise follows the median of the misses, by a small step towards each.
func (m *Model) learnNoise(miss float64) {
	const pace = 1.02
	if medianToDeviation*miss > m.Noise {
		m.Noise *= pace
	} else {
		m.Noise = max(m.Noise/pace, leastNoise)
	}
}
