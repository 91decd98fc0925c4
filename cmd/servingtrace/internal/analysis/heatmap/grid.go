package heatmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// A run is taken for a sweep if leastInWaves of its requests came in waves,
// which fill leastFilled of their grid, and either cross or repeat.
const (
	leastInWaves = 0.9
	leastFilled  = 0.5
	maxAxis      = 24
)

// PromptAxis is the LengthAxis of a grid.
const PromptAxis = "prompt tokens"

// NotFound is the status of a planned cell that the recording does not show.
const NotFound = "not found"

// Plan is what a sweep sent.
type Plan struct {
	// Since is the earliest time at which one of its requests can have arrived.
	Since int64
	// Each shape ran Warmups times unmeasured, then Repeats times.
	Warmups, Repeats int
	// Shapes has the whole grid, with a Gap where nothing was measured.
	Shapes map[Shape]*Gap
}

// OfPlan returns the maps of a sweep's own grid, whatever else the run holds.
func OfPlan(run *records.Run, plan Plan) []Map {
	waves := byShape(slices.DeleteFunc(findWaves(run), func(w wave) bool { return w.start < plan.Since }))
	prefill, decode := newGrid("Warm-up passes are left out.")
	for shape, gap := range plan.Shapes {
		found := waves[shape]
		// With fewer, a warm-up could be among the last ones.
		if gap == nil && len(found) < plan.Warmups+plan.Repeats {
			gap = &Gap{NotFound, "The recording does not show every pass computed in full, on one engine, with no other request beside it."}
		}
		addCells(prefill, decode, shape, found[max(len(found)-plan.Repeats, 0):], gap)
	}
	return []Map{completeWithSteps(*prefill), completeWithSteps(*decode)}
}

// detectGrid returns nil if the run is no sweep.
func detectGrid(run *records.Run) []Map {
	waves := findWaves(run)
	inWaves := 0
	for _, w := range waves {
		inWaves += w.Batch
	}
	if len(waves) < 2 || float64(inWaves) < leastInWaves*float64(len(run.Requests)) {
		return nil
	}
	var notes []string
	first := waves[0]
	if !slices.ContainsFunc(waves[1:], func(w wave) bool { return w.Batch == first.Batch || w.Prompt == first.Prompt }) {
		waves = waves[1:]
		notes = append(notes, fmt.Sprintf("The first batch, %d × %d, is off the grid and left out as warm-up.", first.Batch, first.Prompt))
	}
	shapes := byShape(waves)
	if len(shapes) < len(waves) {
		notes = append(notes, "The first pass of a repeated shape is left out as warm-up.")
	}
	prefill, decode := newGrid(strings.Join(notes, " "))
	for shape, passes := range shapes {
		addCells(prefill, decode, shape, passes[min(1, len(passes)-1):], nil)
	}
	grid := []Map{completeWithSteps(*prefill), completeWithSteps(*decode)}
	rows, columns, cells := len(grid[0].Batches), len(grid[0].Lengths), len(grid[0].Cells)
	// Any shapes at all fill a single row or column, and half of two. With this many, some form a rectangle or a longer ring.
	crossed := cells >= rows+columns
	if max(rows, columns) > maxAxis || float64(cells) < leastFilled*float64(rows*columns) || !crossed && !repeated(shapes) {
		return nil
	}
	return grid
}

// repeated reports whether most requests are in two shapes or more that ran equally often, and more than once.
func repeated(shapes map[Shape][]wave) bool {
	all, cells, requests := 0, map[int]int{}, map[int]int{}
	for shape, waves := range shapes {
		passes := len(waves)
		all += passes * shape.Batch
		cells[passes]++
		requests[passes] += passes * shape.Batch
	}
	for passes := range cells {
		if passes > 1 && cells[passes] > 1 && float64(requests[passes]) >= leastInWaves*float64(all) {
			return true
		}
	}
	return false
}

func byShape(waves []wave) map[Shape][]wave {
	found := map[Shape][]wave{}
	for _, w := range waves {
		found[w.Shape] = append(found[w.Shape], w)
	}
	return found
}

func newGrid(note string) (prefill, decode *Map) {
	return &Map{Phase: semconv.Prefill, LengthAxis: PromptAxis, Note: "The steps that prefill the whole batch, added up; the median over passes. " + note},
		&Map{Phase: semconv.Decode, LengthAxis: PromptAxis, Note: "Median of the steps in which the whole batch decodes. " + note}
}

func addCells(prefill, decode *Map, shape Shape, passes []wave, gap *Gap) {
	prefillCell, decodeCell := shape.Cell(), shape.Cell()
	prefillCell.Gap, decodeCell.Gap = gap, gap
	if gap == nil {
		var prefills [][]*records.Step
		var decodes []*records.Step
		for _, pass := range passes {
			prefills = append(prefills, pass.prefills)
			decodes = append(decodes, pass.decodes...)
		}
		prefillCell.fill(prefills)
		decodeCell.fill(singly(decodes))
		if len(decodes) == 0 {
			decodeCell.Gap = &Gap{"no step", "The whole batch never decoded in one step: it is over the engine's limit, or the outputs were too short."}
		}
	}
	prefill.Cells = append(prefill.Cells, prefillCell)
	decode.Cells = append(decode.Cells, decodeCell)
}
