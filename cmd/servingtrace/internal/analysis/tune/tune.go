// Package tune searches a server's settings for the most load that meets an SLO.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const (
	// leastGain is by what share a change of one setting must raise the capacity, to be worth making.
	leastGain = 0.02
	// Each setting is searched in turn, so many times over.
	rounds = 2
)

// Goal is what to search for.
type Goal struct {
	SLO slo.Objectives
	// Share of the requests must meet all of the SLO.
	Share float64
	// Fixed settings are not searched. The KV cache is the recorded one unless it is among them.
	Fixed predict.Settings
	// Load is the multiple of the recorded load for which to count replicas.
	Load float64
	// KeepsRatio leaves a disaggregated server its numbers of prefill and decode instances.
	KeepsRatio bool
}

// Candidate is one choice of settings.
type Candidate struct {
	// Changes holds the settings that differ from the recorded ones. Settings has them by name,
	// and Options as the engine takes them: one argument each, or one line of its config.
	Changes  predict.Settings `json:"-"`
	Settings map[string]any   `json:"settings"`
	Options  []string         `json:"options"`
	// Ratio is zero unless a disaggregated server's instances are shared out anew.
	Ratio Ratio `json:"instances,omitzero"`
	Capacity

	// Only the best few candidates have the rest.

	// Supported is the most load that meets the goal with steps like the recorded ones.
	// It is nil unless that is clearly less than Load, which is then a best case.
	Supported *Capacity `json:"supported,omitempty"`
	// Judged is the run by which it meets the goal at Load.
	Judged *Judged `json:"judged,omitempty"`
	// Predicted is for the recorded requests at Load.
	Predicted *predict.Prediction `json:"predicted,omitempty"`
	// schedulers is how many share Load. Those that only prefill do not count.
	schedulers int
}

// Capacity is the most load that meets the goal.
type Capacity struct {
	// Load is a multiple of the recorded load, or 0 if none meets it. For a closed loop it is Users over the recorded users.
	Load  records.Value `json:"load"`
	Users int           `json:"users,omitempty"`
	// RequestRate is the requests a second that are then served.
	RequestRate records.Value `json:"requests_per_second"`
}

// Change returns the candidate at its Load.
func (c *Candidate) Change() predict.Change {
	change := c.Ratio.with(c.Changes)
	change.Load = float64(c.Load)
	return change
}

// IsRecorded reports whether it changes nothing.
func (c *Candidate) IsRecorded() bool { return len(c.Changes) == 0 && c.Ratio == Ratio{} }

// Result is what a search found.
type Result struct {
	// Best is the first of Candidates. Current is the recorded settings, whose Load is the headroom.
	Best    Candidate `json:"best"`
	Current Candidate `json:"current"`
	// Gain is Best's rate of requests over Current's, less 1. It is unknown if Current meets the goal at no load.
	Gain     records.Value `json:"gain"`
	Replicas Replicas      `json:"replicas"`
	// Candidates holds those that were tried and meet the goal at some load, in order of rank.
	Candidates []Candidate `json:"candidates"`
}

// Replicas is how many schedulers serve a load within the goal. A count is 0 if no number of them does.
// Those of a disaggregated server are its decode instances, and the others are counted apart.
type Replicas struct {
	Load           float64 `json:"load"`
	Current        int     `json:"current"`
	Best           int     `json:"best"`
	CurrentPrefill int     `json:"current_prefill,omitempty"`
	BestPrefill    int     `json:"best_prefill,omitempty"`
}

// Search holds the state of one search.
type Search struct {
	model *predict.Model
	goal  Goal
	bench bench
	tried []Candidate
}

// NewSearch checks the goal against the model.
func NewSearch(model *predict.Model, goal Goal) (*Search, error) {
	if err := model.Check(predict.Change{Load: goal.Load}); err != nil {
		return nil, err
	}
	s := &Search{model: model, goal: goal, bench: newBench(model, goal)}
	_, err := s.bench.try(predict.Change{Settings: goal.Fixed}, 1)
	return s, err
}

// Run searches. It fails if no settings meet the goal at any load.
func (s *Search) Run(ctx context.Context) (Result, error) {
	current := s.candidate(predict.Settings{}, Ratio{}, 1)
	best := s.candidate(s.goal.Fixed, Ratio{}, float64(current.Load))
	for range rounds {
		best = s.improveRatio(best)
		for _, knob := range s.knobs() {
			if ctx.Err() != nil {
				return Result{}, context.Cause(ctx)
			}
			best = s.improve(best, knob)
		}
	}
	return s.conclude(current, best)
}

func (s *Search) knobs() []engine.Knob {
	chunks := s.valueOf(s.goal.Fixed, engine.Chunking) != 0
	return slices.DeleteFunc(slices.Clone(s.model.Engine.Scheduling.Tuned), func(knob engine.Knob) bool {
		_, fixed := s.goal.Fixed[knob]
		return fixed || (knob == engine.PrefillBatchLimit && chunks) || (knob == engine.ChunkLimit && !chunks)
	})
}

func (s *Search) valueOf(changes predict.Settings, knob engine.Knob) int {
	if value, ok := changes[knob]; ok {
		return value
	}
	return s.model.Pools[0].Settings[knob]
}

// values lists what is tried for each knob.
var values = map[engine.Knob][]int{
	engine.BatchLimit:        {2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024},
	engine.TokenBudget:       {128, 256, 512, 1024, 2048, 4096, 8192, 16384},
	engine.ChunkLimit:        {0, 256, 1024, 4096},
	engine.PrefillBatchLimit: {1, 2, 4, 8, 16, 32, 64},
}

// improve returns the best candidate that differs from one in a knob alone.
func (s *Search) improve(from Candidate, knob engine.Knob) Candidate {
	var better []Candidate
	top := from.RequestRate
	var last Candidate
	for _, value := range values[knob] {
		if knob == engine.ChunkLimit && value >= s.valueOf(from.Changes, engine.TokenBudget) {
			break
		}
		changes := predict.Settings{}
		maps.Copy(changes, from.Changes)
		changes[knob] = value
		if s.isRecorded(knob, value) {
			delete(changes, knob)
		}
		// One run at a little below the load to beat rules most of them out.
		if s.find(changes, from.Ratio) < 0 && from.Load > 0 && !s.bench.meets(from.Ratio.with(changes), 0.8*float64(from.Load)) {
			continue
		}
		c := s.candidate(changes, from.Ratio, float64(from.Load))
		if c.RequestRate > from.RequestRate*(1+leastGain) {
			better, top = append(better, c), max(top, c.RequestRate)
		}
		if knob != engine.ChunkLimit && c.Load > 0 && c.RequestRate == last.RequestRate {
			break // The limit is no longer reached.
		}
		last = c
	}
	// Of those that are as good as the best, the nearest to today's value is the safest.
	better = slices.DeleteFunc(better, func(c Candidate) bool { return c.RequestRate*(1+leastGain/2) < top })
	if len(better) == 0 {
		return from
	}
	distance := func(c Candidate) int {
		apart := s.valueOf(c.Changes, knob) - s.valueOf(nil, knob)
		return max(apart, -apart)
	}
	return slices.MinFunc(better, func(a, b Candidate) int { return cmp.Compare(distance(a), distance(b)) })
}

// isRecorded reports whether every pool ran with a value.
func (s *Search) isRecorded(knob engine.Knob, value int) bool {
	return !slices.ContainsFunc(s.model.Pools, func(p *predict.Pool) bool { return p.Settings[knob] != value })
}

func (s *Search) find(changes predict.Settings, ratio Ratio) int {
	return slices.IndexFunc(s.tried, func(c Candidate) bool { return c.Ratio == ratio && maps.Equal(c.Changes, changes) })
}

// candidate finds the capacity of some settings, beginning at a guess.
func (s *Search) candidate(changes predict.Settings, ratio Ratio, guess float64) Candidate {
	if i := s.find(changes, ratio); i >= 0 {
		return s.tried[i]
	}
	c := Candidate{Changes: changes, Ratio: ratio, Settings: s.model.ByName(changes), Options: s.model.Options(changes)}
	c.Capacity = s.bench.capacityOf(&c, cmp.Or(guess, 1))
	s.tried = append(s.tried, c)
	return c
}

// ranked puts the best first, and keeps one of those that do exactly alike. One may have a little
// more load than the best, for more or larger changes.
func (s *Search) ranked(best Candidate) []Candidate {
	others := slices.DeleteFunc(slices.Clone(s.tried), func(c Candidate) bool {
		for knob, value := range s.goal.Fixed {
			if s.valueOf(c.Changes, knob) != value {
				return true
			}
		}
		return c.Load == 0 || c.RequestRate == best.RequestRate
	})
	slices.SortStableFunc(others, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.RequestRate, a.RequestRate), cmp.Compare(len(a.Changes), len(b.Changes)))
	})
	others = slices.CompactFunc(others, func(a, b Candidate) bool { return a.RequestRate == b.RequestRate })
	return append([]Candidate{best}, others...)
}

// unmet says what the server can do at best.
func (s *Search) unmet() error {
	idle, err := s.bench.try(predict.Change{Settings: s.goal.Fixed}, s.bench.leastLoad())
	if err != nil {
		return err
	}
	figures := idle.judged()
	p90 := func(l predict.Latency) string { return (1000 * l.P90).Duration() }
	return fmt.Errorf("no settings meet %s for %s of the requests, at any load: on an almost idle server %s meet it, "+
		"and the 90th percentiles are ttft=%s, tpot=%s, e2e=%s", &s.goal.SLO, records.Value(s.goal.Share).Percent(),
		records.Value(idle.met).Percent(), p90(figures.TTFT), p90(figures.TPOT), p90(figures.E2E))
}
