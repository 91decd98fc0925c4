// Package heatmap arranges step latency by batch size and prompt length.
package heatmap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// Latency names the measure that is the length of execute_model.
const Latency = "execute_model"

// Map is one phase's heat map.
type Map struct {
	Phase string `json:"phase"`
	// Note says how the cells were found.
	Note string `json:"note"`
	// LengthAxis says what the columns count. The rows are batch sizes.
	LengthAxis string `json:"length_axis"`
	Batches    []Bin  `json:"batches"`
	Lengths    []Bin  `json:"lengths"`
	// Measures lists the keys of the cells' Values.
	Measures []string `json:"measures"`
	Cells    []Cell   `json:"cells"`
}

// Bin is a range of whole numbers, both ends included. The zero Bin stands for "not recorded".
type Bin struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// exactly returns the Bin of one number.
func exactly(n int) Bin { return Bin{n, n} }

// Cell has either values or a reason for having none.
type Cell struct {
	Batch  Bin `json:"batch"`
	Length Bin `json:"length"`
	// Steps counts the steps behind the values.
	Steps  int                      `json:"steps"`
	Values map[string]records.Value `json:"ms,omitempty"`
	Gap    *Gap                     `json:"gap,omitempty"`
}

// Gap says why a cell has no values.
type Gap struct {
	// Status is a word, such as "failed".
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// Shape is a point of a grid.
type Shape struct{ Batch, Prompt int }

// Cell returns the empty cell at s.
func (s Shape) Cell() Cell { return Cell{Batch: exactly(s.Batch), Length: exactly(s.Prompt)} }

// Complete sorts the cells, and sets the axes and those of measures that a cell has.
func (m Map) Complete(measures []string) Map {
	byStart := func(a, b Bin) int { return cmp.Compare(a.From, b.From) }
	slices.SortFunc(m.Cells, func(a, b Cell) int { return cmp.Or(byStart(a.Batch, b.Batch), byStart(a.Length, b.Length)) })
	batches, lengths := map[Bin]bool{}, map[Bin]bool{}
	for _, cell := range m.Cells {
		batches[cell.Batch], lengths[cell.Length] = true, true
	}
	m.Batches, m.Lengths = slices.SortedFunc(maps.Keys(batches), byStart), slices.SortedFunc(maps.Keys(lengths), byStart)
	m.Measures = slices.DeleteFunc(slices.Clone(measures), func(measure string) bool {
		return !slices.ContainsFunc(m.Cells, func(cell Cell) bool { return cell.Values[measure] > 0 })
	})
	return m
}

// Of returns the maps of a run: its grid if it is a sweep, and otherwise its steps in bins.
func Of(run *records.Run) (found []Map, isSweep bool) {
	if grid := detectGrid(run); grid != nil {
		return grid, true
	}
	return binned(run), false
}

var stepMeasures = append([]records.Figure[*records.Step]{{Label: Latency, Of: (*records.Step).Duration}}, records.DeviceFigures()...)

func completeWithSteps(m Map) Map {
	var labels []string
	for _, measure := range stepMeasures {
		labels = append(labels, measure.Label)
	}
	return m.Complete(labels)
}

// fill gives a cell the median, over groups, of the sum of each group's steps.
func (c *Cell) fill(groups [][]*records.Step) {
	for _, group := range groups {
		c.Steps += len(group)
	}
	c.Values = map[string]records.Value{}
	for _, measure := range stepMeasures {
		sums := records.Gather(groups, func(group []*records.Step) (sum records.Value) {
			for _, step := range group {
				sum += measure.Of(step)
			}
			return sum
		})
		if len(sums) > 0 {
			c.Values[measure.Label] = sums.Median()
		}
	}
}

// singly makes each step a group.
func singly(steps []*records.Step) [][]*records.Step { return slices.Collect(slices.Chunk(steps, 1)) }
