package baseline

import "math"

// usableCell steps of a shape are enough to estimate by, though not to call a step slow.
const usableCell = 3

// WithoutPrefill estimates what a step would have taken with only its decode
// work, which has the given shape. The whole step had so many tokens and took so long.
//
// It goes from the nearest decode steps that it knows. What the step took beyond
// those is shared out by tokens, between more decoding and the prefill.
func (b *Baseline) WithoutPrefill(decode Sizes, tokens, duration float64) (float64, bool) {
	var nearest, smallest *cell
	distance := func(c *cell) float64 {
		apart := func(i int) float64 { return max(decode[i]/c.Sizes[i], c.Sizes[i]/decode[i]) }
		return apart(sizeRequests) * apart(sizeContext)
	}
	for _, c := range b.cells {
		if len(c.Durations) < usableCell || b.steps-c.Updated > maxAge {
			continue
		}
		if c.Decodes && (nearest == nil || distance(c) < distance(nearest)) {
			nearest = c
		}
		if smallest == nil || c.Sizes[sizeTokens] < smallest.Sizes[sizeTokens] {
			smallest = c
		}
	}
	// An engine that always prefills something shows the cost of a token only across a wide range.
	if nearest == nil && smallest != nil && tokens >= 2*smallest.Sizes[sizeTokens] {
		nearest = smallest
	}
	if nearest == nil {
		return 0, false
	}
	known := nearest.Sizes[sizeTokens]
	if duration <= nearest.Median || tokens <= known || (nearest.Decodes && decode[sizeTokens] <= known) {
		return math.Min(nearest.Median, duration), true
	}
	perToken := (duration - nearest.Median) / (tokens - known)
	return math.Max(nearest.Median+float64(perToken*(decode[sizeTokens]-known)), 0), true
}
