package steptime

import "math"

const (
	// cellSpread is by what share the steps of one size may differ from the sum of the terms.
	cellSpread = 0.015
	// leastNoise keeps steps that are exactly alike from counting as infinitely sure.
	leastNoise = 0.002
	// ridgeTokens is how many tokens cost as much as a step's fixed cost on a usual accelerator.
	// It decides only where the steps cannot, as when all have the same number of tokens.
	ridgeTokens = 256
	// stairEvidence is by how much wider stairs must lower the fit's cost, in squared standard deviations.
	stairEvidence = 4
	// reach is the factor by which a size may lie outside those seen, and still count as seen.
	reach = 1.25
)

// Curve is a fitted model. It does not change, and is safe for concurrent use.
type Curve struct {
	fitted
	// corrections is indexed by cellOf.
	corrections []float64
}

// fitted is the part of a Curve that has a fixed size.
type fitted struct {
	Costs vector
	Width int64
	// Root is the triangular root of the costs' inverse covariance.
	Root  matrix
	Noise float64
	Seen  Extent
}

// Extent is the range of the steps that were learned from.
type Extent struct {
	LeastTokens, Tokens, DecodeTokens, DecodeContext, PrefillPairs int64
}

func (e *Extent) include(s Shape) {
	if e.LeastTokens == 0 || s.Tokens() < e.LeastTokens {
		e.LeastTokens = s.Tokens()
	}
	e.Tokens = max(e.Tokens, s.Tokens())
	e.DecodeTokens = max(e.DecodeTokens, s.DecodeTokens)
	e.DecodeContext = max(e.DecodeContext, s.DecodeContext)
	e.PrefillPairs = max(e.PrefillPairs, s.PrefillPairs)
}

// Covers reports whether a shape lies within the range, or nearly so.
func (e Extent) Covers(s Shape) bool {
	// Steps of a few tokens all take about the same time.
	const few = 8
	return within(e.LeastTokens, s.Tokens()+few) && !e.IsExceededBy(s)
}

// IsExceededBy reports whether a shape is clearly larger than the range in some respect.
func (e Extent) IsExceededBy(s Shape) bool {
	return !within(s.Tokens(), e.Tokens) || !within(s.DecodeTokens, e.DecodeTokens) ||
		!within(s.DecodeContext, e.DecodeContext) || !within(s.PrefillPairs, e.PrefillPairs)
}

func within(size, most int64) bool { return float64(size) <= reach*float64(most) }

// Estimate is a figure and how sure it is.
type Estimate struct {
	Value float64
	// Error is the standard error of Value, in its unit. A single step also varies by Curve.Noise.
	Error float64
	// Extrapolated is whether it rests on a shape unlike any that was learned from.
	Extrapolated bool
}

// Noise returns the standard deviation of a usual step's time, as a share of that time.
func (c *Curve) Noise() float64 { return c.fitted.Noise }

// Seen returns the range of the steps that it was fitted to.
func (c *Curve) Seen() Extent { return c.fitted.Seen }

// Time returns how long a step usually takes. It is several times quicker than Estimate.
func (c *Curve) Time(s Shape) float64 {
	var sizes vector
	return c.time(s, &sizes)
}

// time also fills in the sizes of the terms.
func (c *Curve) time(s Shape, sizes *vector) float64 {
	sizes.setSmooth(s)
	sizes.setStairs(s.Tokens(), c.Width)
	time := dot(sizes[:], c.Costs[:])
	if key := int(cellOf(s.Tokens())); key < len(c.corrections) {
		// A correction is small beside its cell's steps, but need not be beside every shape with as many tokens.
		return max(time+c.corrections[key], time/2)
	}
	return time
}

// Estimate returns how long a step usually takes, and how sure that is.
func (c *Curve) Estimate(s Shape) Estimate {
	var sizes vector
	time := c.time(s, &sizes)
	return Estimate{Value: time, Error: c.errorOf(&sizes), Extrapolated: !c.Seen().Covers(s)}
}

// DecodeShare returns the share of a step's time, from 0 to 1, that its decoding alone would have taken.
func (c *Curve) DecodeShare(s Shape) Estimate {
	switch {
	case s.PrefillTokens == 0:
		return Estimate{Value: 1}
	case s.DecodeTokens == 0:
		return Estimate{}
	}
	var wholeSizes, sizes vector
	decode := s.WithoutPrefill()
	whole := c.time(s, &wholeSizes)
	share := min(c.time(decode, &sizes)/whole, 1)
	addScaled(sizes[:], -share, wholeSizes[:])
	return Estimate{
		Value:        share,
		Error:        c.errorOf(&sizes) / whole,
		Extrapolated: !c.Seen().Covers(s) || !c.Seen().Covers(decode),
	}
}

// errorOf returns the standard error of sizes times the costs. It overwrites sizes.
func (c *Curve) errorOf(sizes *vector) float64 {
	c.Root.divide(sizes)
	return math.Sqrt(dot(sizes[:], sizes[:]))
}

// fit needs at least one step in the sums.
func (s *sums) fit(noise float64, seen Extent) *Curve {
	noise = max(noise, leastNoise)
	shared := s.prior()
	for i := range smoothTerms {
		addScaled(shared.a[i][:i+1], 1/(noise*noise), s.scatter[i][:])
	}
	addScaled(shared.b[:smoothTerms], 1/(noise*noise), s.scatter[rowTime][:])

	curve := &Curve{fitted: fitted{Noise: noise, Seen: seen}}
	var best equations
	lowest := math.Inf(1)
	for i, width := range stairWidths {
		all := shared
		for j := range s.cells {
			c := &s.cells[j]
			sizes := c.sizes(width)
			all.observe(&sizes, c.Mean[rowTime], c.ownVariance()+c.noiseVariance(noise))
		}
		costs, cost := all.solveNonNegative()
		if i > 0 {
			cost += stairEvidence
		}
		if i == 0 || cost < lowest {
			best, lowest, curve.Costs, curve.Width = all, cost, costs, width
		}
	}
	curve.Root = best.a.cholesky(new([terms]bool))

	curve.corrections = make([]float64, s.cells[len(s.cells)-1].Key+1)
	for j := range s.cells {
		c := &s.cells[j]
		sizes := c.sizes(curve.Width)
		trust := c.ownVariance() / (c.ownVariance() + c.noiseVariance(noise))
		curve.corrections[c.Key] = trust * (c.Mean[rowTime] - dot(sizes[:], curve.Costs[:]))
	}
	return curve
}

func (c *cell) sizes(width int64) (sizes vector) {
	copy(sizes[:smoothTerms], c.Mean[:])
	sizes.setStairs(c.tokens(), width)
	return sizes
}

func (c *cell) ownVariance() float64 { return square(cellSpread * c.Mean[rowTime]) }

func (c *cell) noiseVariance(noise float64) float64 { return noise * noise / c.Weight }

func square(x float64) float64 { return float64(x * x) }

// prior says what is believed before any step. It is weak, and settles what the steps leave open.
func (s *sums) prior() (e equations) {
	// A step on a usual accelerator would take about this long with no tokens.
	fixed := math.Inf(1)
	for i := range s.cells {
		c := &s.cells[i]
		fixed = min(fixed, c.Mean[rowTime]*ridgeTokens/float64(ridgeTokens+c.tokens()))
	}
	// Each term may well cost as much as that at this size. On a CPU a few tokens do.
	doubling := vector{
		termDecodeTokens: 64, termPrefillTokens: 16, termDecodeContext: 20e3, termPrefillContext: 10e3, termPairs: 500e3,
		termPrefillRequests: 16, termAnyPrefill: 8, termMixedContext: 200e3, termEager: 8, termFixed: 0.1,
	}
	for i := range rampTokens {
		doubling[termRamps+i] = 4
	}
	for i := range kneeTokens {
		doubling[termStairs+i] = ridgeTokens
	}
	for i, size := range doubling {
		e.a[i][i] = square(size / fixed)
	}
	ridge := vector{termFixed: 1, termPrefillTokens: -ridgeTokens, termStairs: -ridgeTokens}
	e.observe(&ridge, 0, square(fixed))
	return e
}
