package tune

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const (
	// shortList is how many candidates are examined.
	shortList = 5
	// leastDoubt is by what share a capacity must exceed what the recording supports, to count as a best case.
	leastDoubt = 0.1
)

// Judged is how the requests that count were served.
type Judged struct {
	// Met is the share of them that meet the SLO.
	Met records.Value `json:"met"`
	predict.Figures
}

// conclude examines the best few candidates, which can change their order.
func (s *Search) conclude(current, best Candidate) (Result, error) {
	if err := s.examine(&current); err != nil {
		return Result{}, err
	}
	ranked := s.ranked(best)
	short := ranked[:min(shortList, len(ranked))]
	for i := range short {
		if short[i].IsRecorded() {
			short[i] = current
		} else if err := s.examine(&short[i]); err != nil {
			return Result{}, err
		}
	}
	candidates := s.reranked(short, current)
	if len(candidates) == 0 {
		return Result{}, s.unmet()
	}
	best = candidates[0]
	candidates = append(candidates, slices.DeleteFunc(ranked[len(short):], func(c Candidate) bool { return c.IsRecorded() && best.IsRecorded() })...)

	now, then := s.bench.replicasFor(current, s.goal.Load), s.bench.replicasFor(best, s.goal.Load)
	return Result{
		Best: best, Current: current, Candidates: candidates,
		Gain:     (best.RequestRate/current.RequestRate - 1).Or(records.Unknown),
		Replicas: Replicas{s.goal.Load, now.Decode, then.Decode, now.Prefill, then.Prefill},
	}, nil
}

// reranked returns those of the examined that meet the goal. The first keeps its place unless another is clearly
// better, or it is no longer clearly better than the recorded settings.
func (s *Search) reranked(examined []Candidate, current Candidate) []Candidate {
	best, others := examined[0], slices.Clone(examined[1:])
	slices.SortStableFunc(others, func(a, b Candidate) int { return cmp.Compare(b.RequestRate, a.RequestRate) })
	if len(others) > 0 && others[0].RequestRate > best.RequestRate*(1+leastGain) {
		best, others[0] = others[0], best
	}
	if len(s.goal.Fixed) == 0 && !best.IsRecorded() && best.RequestRate <= current.RequestRate*(1+leastGain) {
		best, others = current, append(slices.DeleteFunc(others, func(c Candidate) bool { return c.IsRecorded() }), best)
	}
	slices.SortStableFunc(others, func(a, b Candidate) int { return cmp.Compare(b.RequestRate, a.RequestRate) })
	return slices.DeleteFunc(append([]Candidate{best}, others...), func(c Candidate) bool { return c.Load == 0 })
}

// examine lowers a capacity until it holds for all of a long load, of which the search tried a part, and fills in the rest.
func (s *Search) examine(c *Candidate) error {
	if c.Load == 0 {
		return nil
	}
	all, change := s.bench.withAllRequests(), c.Ratio.with(c.Changes)
	r, err := all.try(change, float64(c.Load))
	if !all.passes(r, err) {
		if c.Capacity = all.capacityOf(c, float64(c.Load)); c.Load == 0 {
			return nil
		}
		if r, err = all.try(change, float64(c.Load)); err != nil {
			return err
		}
	}
	c.RequestRate = records.Value(r.rate)
	judged := r.judged()
	c.Judged, c.schedulers = &judged, s.bench.instances(*c).Decode

	if !r.isSupported() {
		all.recordedOnly = true
		least := all.capacityOf(c, float64(c.Load))
		if least.RequestRate < c.RequestRate*(1-leastDoubt) {
			c.Supported = &least
		}
	}
	prediction, err := s.model.Predict(c.Change())
	c.Predicted = &prediction
	return err
}
