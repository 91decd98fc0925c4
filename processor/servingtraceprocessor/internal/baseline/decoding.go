package baseline

// usableCell steps of a shape are enough to estimate by, though not to call a step slow.
const usableCell = 3

// LikeDecoding returns the median time of the decode steps that are nearest to a shape, if they are near enough.
// The distance is the factor between their requests, times that between their contexts.
func (b *Baseline) LikeDecoding(decode Sizes, maxDistance float64) (median float64, found bool) {
	for _, c := range b.cells {
		if !c.Decodes || len(c.Durations) < usableCell || b.steps-c.Updated > maxAge {
			continue
		}
		apart := func(i int) float64 { return max(decode[i]/c.Sizes[i], c.Sizes[i]/decode[i]) }
		if distance := apart(sizeRequests) * apart(sizeContext); distance < maxDistance {
			median, found, maxDistance = c.Median, true, distance
		}
	}
	return median, found
}
