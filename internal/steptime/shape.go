// Package steptime learns how long one scheduler's steps take, as a function of their shape.
//
// A step's time is a sum of terms that never fall as the step grows: a fixed cost, costs for each
// token, request and token of context, a ramp that flattens (more tokens touch more experts), and a
// staircase in tokens that steepens (products are paid in whole tiles). The steps decide which terms
// count and how wide a stair is. Sizes that were seen often also get a correction of their own.
//
// Times are in any one unit. The same steps give the same bits on every processor: only the four
// operations and square roots are used, and float64() around each product keeps it from being fused.
package steptime

import "math/bits"

// Shape is the size of a step. Leave a size that is not known at zero in every step.
type Shape struct {
	DecodeTokens, PrefillTokens int64
	PrefillRequests             int64
	// The contexts are the sums of the members' lengths after the step.
	DecodeContext, PrefillContext int64
	// PrefillPairs counts the pairs of tokens that the prefills attend over.
	PrefillPairs int64
	// Eager is whether the step is known to be too large for a captured graph.
	Eager bool
}

// Tokens returns how many tokens the step computes.
func (s Shape) Tokens() int64 { return s.DecodeTokens + s.PrefillTokens }

// WithoutPrefill returns the shape of the step's decoding alone.
func (s Shape) WithoutPrefill() Shape {
	return Shape{DecodeTokens: s.DecodeTokens, DecodeContext: s.DecodeContext}
}

func (s Shape) valid() bool {
	least := min(s.DecodeTokens, s.PrefillTokens, s.PrefillRequests, s.DecodeContext, s.PrefillContext, s.PrefillPairs)
	return least >= 0 && s.Tokens() > 0
}

// The terms of a step's time. Those before smoothTerms do not depend on the width of a stair.
const (
	termDecodeTokens = iota
	termPrefillTokens
	termDecodeContext
	termPrefillContext
	termPairs
	termPrefillRequests
	termAnyPrefill
	// termMixedContext is there because attention kernels for mixed batches are slower on a decode's context.
	termMixedContext
	termEager
	termRamps

	smoothTerms = termRamps + len(rampTokens)
	termFixed   = smoothTerms
	termStairs  = termFixed + 1
	terms       = termStairs + len(kneeTokens)
)

var (
	// Each ramp is half way up at so many tokens.
	rampTokens = [...]float64{4, 16, 64}
	// The staircase may steepen at so many tokens.
	kneeTokens = [...]float64{0, 64, 128, 256, 512, 1024}
	// stairWidths are the widths that are tried.
	stairWidths = [...]int64{8, 16, 32, 64, 128, 256}
)

// vector has a number for each term.
type vector [terms]float64

// setSmooth sets the sizes of the smooth terms.
func (v *vector) setSmooth(s Shape) {
	v[termDecodeTokens] = float64(s.DecodeTokens)
	v[termPrefillTokens] = float64(s.PrefillTokens)
	v[termDecodeContext] = float64(s.DecodeContext)
	v[termPrefillContext] = float64(s.PrefillContext)
	v[termPairs] = float64(s.PrefillPairs)
	v[termPrefillRequests] = float64(s.PrefillRequests)
	if s.PrefillTokens > 0 {
		v[termAnyPrefill], v[termMixedContext] = 1, float64(s.DecodeContext)
	}
	if s.Eager {
		v[termEager] = 1
	}
	tokens := float64(s.Tokens())
	for i, half := range rampTokens {
		v[termRamps+i] = tokens / (tokens + half)
	}
}

// setStairs sets the sizes of the other terms.
func (v *vector) setStairs(tokens, width int64) {
	v[termFixed] = 1
	paid := float64((tokens + width - 1) / width * width)
	for i, knee := range kneeTokens {
		v[termStairs+i] = max(paid-knee, 0)
	}
}

// cellOf groups token counts: 1, 2, up to 4, then by eights up to 128, then eight groups to each doubling.
// Stairs end on round numbers, and so do the groups.
func cellOf(tokens int64) int32 {
	below := uint64(max(tokens, 1) - 1)
	if below < 8 {
		return int32(bits.Len64(below))
	}
	shift := max(bits.Len64(below)-4, 3)
	return int32(3 + 8*(shift-3) + int(below>>shift))
}
