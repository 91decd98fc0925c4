// Package heatmap arranges step latency by batch size and prompt length.
package heatmap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Latency names the measure that is the length of execute_model.
const Latency = semconv.ExecuteModel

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
	NoData *NoData                  `json:"gap,omitempty"`
}

// NoData says why a cell has no values.
type NoData struct {
	// Status is a word, such as "failed".
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// GridPoint is a batch size with a prompt length.
type GridPoint struct{ Batch, Prompt int }

// Cell returns the empty cell at p.
func (p GridPoint) Cell() Cell { return Cell{Batch: exactly(p.Batch), Length: exactly(p.Prompt)} }

// Complete sorts the cells, and sets the axes and those of measures that a cell has.
func (m Map) Complete(measures []string) Map {
	byStart := func(a, b Bin) int { return cmp.Compare(a.From, b.From) }
	slices.SortFunc(m.Cells, func(a, b Cell) int { return cmp.Or(byStart(a.Batch, b.Batch), byStart(a.Length, b.Length)) })
	batches, lengths := map[Bin]bool{}, map[Bin]bool{}
	for _, cell := range m.Cells {
		batches[cell.Batch], lengths[cell.Length] = true, true
	}
	m.Batches = slices.SortedFunc(maps.Keys(batches), byStart)
	m.Lengths = slices.SortedFunc(maps.Keys(lengths), byStart)
	m.Measures = slices.DeleteFunc(slices.Clone(measures), func(measure string) bool {
		return !slices.ContainsFunc(m.Cells, func(cell Cell) bool { return cell.Values[measure] > 0 })
	})
	return m
}

// Of returns the maps of a run: its grid if it is a sweep, and otherwise its steps in bins.
func Of(rec *records.Recording) (found []Map, isSweep bool) {
	if grid := detectGrid(rec); grid != nil {
		return grid, true
	}
	return binned(rec), false
}

// IsSweep is the second result of Of.
func IsSweep(rec *records.Recording) bool { return detectGrid(rec) != nil }

var stepMetrics = append([]records.Metric[*records.Step]{records.ExecuteMetric}, records.DeviceMetrics...)

func completeWithSteps(m Map) Map {
	var labels []string
	for _, metric := range stepMetrics {
		labels = append(labels, metric.Label)
	}
	return m.Complete(labels)
}

// fill gives a cell the median, over groups, of the sum of each group's steps.
func (c *Cell) fill(groups [][]*records.Step) {
	for _, group := range groups {
		c.Steps += len(group)
	}
	c.Values = map[string]records.Value{}
	for _, metric := range stepMetrics {
		sums := records.Gather(groups, func(group []*records.Step) (sum records.Value) {
			for _, step := range group {
				sum += metric.Of(step)
			}
			return sum
		})
		if len(sums) > 0 {
			c.Values[metric.Label] = sums.Median()
		}
	}
}

// oneGroupEach makes each step a group.
func oneGroupEach(steps []*records.Step) [][]*records.Step {
	return slices.Collect(slices.Chunk(steps, 1))
}
