package tune

import (
	"math"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
)

// Up to mostTried replicas are tried. More are worked out in proportion.
const mostTried = 32

// Ratio counts the instances of a disaggregated server.
type Ratio struct {
	Prefill int `json:"prefill"`
	Decode  int `json:"decode"`
}

func (r Ratio) with(settings predict.Settings) predict.Change {
	return predict.Change{Settings: settings, PrefillInstances: r.Prefill, DecodeInstances: r.Decode}
}

// instances returns a candidate's schedulers. Those of a server that is not disaggregated count as Decode.
func (b bench) instances(c Candidate) Ratio {
	switch pools := b.model.Pools; {
	case c.Ratio != Ratio{}:
		return c.Ratio
	case len(pools) == 1:
		return Ratio{Decode: pools[0].Replicas}
	default:
		return Ratio{pools[0].Replicas, pools[1].Replicas}
	}
}

// improveRatio moves one instance after another to the other side, while that gains.
func (s *Search) improveRatio(from Candidate) Candidate {
	if len(s.model.Pools) == 1 || s.goal.KeepsRatio {
		return from
	}
	best, recorded := from, s.bench.instances(Candidate{})
	for _, move := range []int{1, -1} {
		last, ratio := from, s.bench.instances(from)
		for {
			ratio = Ratio{ratio.Prefill + move, ratio.Decode - move}
			if min(ratio.Prefill, ratio.Decode) < 1 {
				break
			}
			changed := ratio
			if ratio == recorded {
				changed = Ratio{}
			}
			c := s.candidate(from.Changes, changed, float64(last.Load))
			if c.RequestRate <= last.RequestRate {
				break
			}
			if c.RequestRate > best.RequestRate*(1+leastGain) {
				best = c
			}
			last = c
		}
	}
	return best
}

// replicasFor returns the fewest schedulers that serve a multiple of the load within the goal, or none.
func (b bench) replicasFor(c Candidate, factor float64) Ratio {
	if c.Load == 0 {
		return Ratio{}
	}
	now := b.instances(c)
	scaled := func(decode int) Ratio { return Ratio{(decode*now.Prefill + now.Decode - 1) / now.Decode, decode} }
	enough := func(r Ratio) bool {
		if r.Prefill == 0 {
			return b.meets(predict.Change{Settings: c.Changes, Replicas: r.Decode}, factor)
		}
		return b.meets(r.with(c.Changes), factor)
	}
	inProportion := int(math.Ceil(factor / float64(c.Load) * float64(now.Decode)))
	if inProportion > mostTried {
		return scaled(inProportion)
	}
	count := inProportion
	for ; !enough(scaled(count)); count++ {
		if count > 2*inProportion+2 {
			return Ratio{}
		}
	}
	// Each side may do with fewer than its share.
	fewest := scaled(count)
	for fewest.Decode > 1 && enough(Ratio{fewest.Prefill, fewest.Decode - 1}) {
		fewest.Decode--
	}
	for fewest.Prefill > 1 && enough(Ratio{fewest.Prefill - 1, fewest.Decode}) {
		fewest.Prefill--
	}
	return fewest
}
