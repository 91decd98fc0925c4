package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/experts"
)

// expertCharts is one instance's load. Moments are seconds after its first row.
type expertCharts struct {
	Name    string      `json:"name"`
	Maps    []expertMap `json:"maps"`
	Seconds float64     `json:"seconds"`
	// Imbalance holds a moment, the mean over the layers, and the worst layer's.
	Imbalance [][3]value `json:"imbalance"`
	Moves     []float64  `json:"moves"`
	Estimated int64      `json:"estimated"`
}

// expertMap holds tokens by layer and column. A negative count is of an expert that no recorded rank holds.
type expertMap struct {
	Phase   string    `json:"phase"`
	Axis    string    `json:"axis"`
	Columns []int     `json:"columns"`
	Tokens  [][]int64 `json:"tokens"`
}

func newExpertCharts(models experts.Models) (all []expertCharts) {
	for _, model := range models {
		seconds := func(at int64) float64 { return float64(at-model.Start) / 1e9 }
		c := expertCharts{Name: model.Name, Seconds: seconds(model.End), Estimated: model.Estimated}
		layers := model.ByLayer()
		for _, phase := range experts.Phases {
			if m := mapByRank(model, phase); slices.Max(slices.Concat(m.Tokens...)) > 0 {
				c.Maps = append(c.Maps, mapByExpert(layers, phase), m)
			}
		}
		for _, point := range model.Timeline() {
			c.Imbalance = append(c.Imbalance, [3]value{value(seconds(point.At)), value(point.Mean), value(point.Worst)})
		}
		for _, at := range model.Moves {
			c.Moves = append(c.Moves, seconds(at))
		}
		all = append(all, c)
	}
	return all
}

func mapByExpert(layers [][]*experts.Expert, phase string) expertMap {
	m := expertMap{Phase: cmp.Or(phase, "phase not known"), Axis: "expert"}
	for _, e := range slices.Concat(layers...) {
		m.Columns = append(m.Columns, e.Number)
	}
	slices.Sort(m.Columns)
	m.Columns = slices.Compact(m.Columns)
	for _, layer := range layers {
		tokens := slices.Repeat([]int64{-1}, len(m.Columns))
		for _, e := range layer {
			at, _ := slices.BinarySearch(m.Columns, e.Number)
			tokens[at] = e.ByPhase[phase]
		}
		m.Tokens = append(m.Tokens, tokens)
	}
	return m
}

func mapByRank(model *experts.Model, phase string) expertMap {
	m := expertMap{Phase: cmp.Or(phase, "phase not known"), Axis: "rank", Tokens: make([][]int64, model.Layers)}
	for _, r := range model.Ranks {
		m.Columns = append(m.Columns, r.Number)
		for layer, tokens := range r.TokensByLayer(model.Layers, phase) {
			m.Tokens[layer] = append(m.Tokens[layer], tokens)
		}
	}
	return m
}
