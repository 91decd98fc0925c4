package steps

import "github.com/servingtrace/servingtrace/internal/steptime"

const (
	// Decode steps within sameShape are as good as a measurement. Those within
	// similarShape serve until the model of step time has been fitted.
	sameShape    = 1.5
	similarShape = 4
	// A step's overrun of the model is noise up to so many standard deviations, and beyond that the prefill's.
	noiseDeviations = 3
)

func (s Shape) forModel() steptime.Shape {
	return steptime.Shape{
		DecodeTokens: s.leastTokens() - s.PrefillTokens, PrefillTokens: s.PrefillTokens,
		DecodeContext: s.DecodeContext, PrefillContext: s.PrefillContext,
		PrefillRequests: s.PrefillRequests, PrefillPairs: s.PrefillAttention,
	}
}

// prefillCost returns what a step's prefill work added to it.
func (s *Scheduler) prefillCost(step *Step) (cost int64, known bool) {
	if !step.Shape.comparable() {
		return 0, false
	}
	took := float64(step.End - step.Start - step.Verdict.Excess - step.Overlap.NextLaunch)
	alone, known := s.withoutPrefill(step.Shape, took)
	if !known {
		return 0, false
	}
	return int64(max(took-alone, 0)), true
}

// withoutPrefill estimates what a step would have taken with only its decode work, or with one token if it has none.
func (s *Scheduler) withoutPrefill(shape Shape, took float64) (alone float64, known bool) {
	curve, whole := s.stepTime.Curve(), shape.forModel()
	if curve == nil {
		if median, found := s.baseline.LikeDecoding(shape.decodeSizes(), similarShape); found {
			return median, true
		}
		if curve = s.stepTime.EarlyCurve(); curve == nil {
			return 0, false
		}
	}
	// The cost of a small prefill would be lost in the differences between decode steps.
	if whole.PrefillTokens >= whole.DecodeTokens {
		if median, found := s.baseline.LikeDecoding(shape.decodeSizes(), sameShape); found {
			return median, true
		}
	}
	decode := whole.WithoutPrefill()
	decode.DecodeTokens = max(decode.DecodeTokens, 1)
	// Noise stretches both parts of a step alike.
	most := 1 + float64(noiseDeviations*curve.Noise())
	stretch := min(max(took/curve.Time(whole), 1/most), most)
	return float64(curve.Time(decode) * stretch), true
}
