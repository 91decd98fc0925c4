package heatmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// A recording is taken for a sweep if leastInWaves of its requests came in waves, the waves
// fill leastFilled of their grid, and they either span its rows and columns or are repeated.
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
	// Its requests arrived from Since and before Until.
	Since, Until int64
	// Each point ran Warmups times unmeasured, then Repeats times.
	Warmups, Repeats int
	// Points has the whole grid, with a NoData where nothing was measured.
	Points map[GridPoint]*NoData
}

// OfPlan returns the maps of a sweep's own grid, whatever else the run holds.
func OfPlan(rec *records.Recording, plan Plan) []Map {
	outside := func(w wave) bool { return w.start < plan.Since || w.start >= plan.Until }
	waves := byGridPoint(slices.DeleteFunc(findWaves(rec), outside))
	prefill, decode := newGrid("Warm-up passes are left out.")
	for point, noData := range plan.Points {
		found := waves[point]
		// With fewer, a warm-up could be among the last ones.
		if noData == nil && len(found) < plan.Warmups+plan.Repeats {
			noData = &NoData{NotFound, "The recording does not show every pass computed in full, " +
				"on one engine, with no other request beside it."}
		}
		addCells(prefill, decode, point, found[max(len(found)-plan.Repeats, 0):], noData)
	}
	return []Map{completeWithSteps(*prefill), completeWithSteps(*decode)}
}

// detectGrid returns nil if the run is no sweep.
func detectGrid(rec *records.Recording) []Map {
	waves := findWaves(rec)
	inWaves := 0
	for _, w := range waves {
		inWaves += w.Batch
	}
	if len(waves) < 2 || float64(inWaves) < leastInWaves*float64(len(rec.Requests)) {
		return nil
	}
	var notes []string
	first := waves[0]
	if !slices.ContainsFunc(waves[1:], func(w wave) bool { return w.Batch == first.Batch || w.Prompt == first.Prompt }) {
		waves = waves[1:]
		notes = append(notes, fmt.Sprintf("The first batch, %d × %d, is off the grid and left out as warm-up.",
			first.Batch, first.Prompt))
	}
	points := byGridPoint(waves)
	if len(points) < len(waves) {
		notes = append(notes, "The first pass of a repeated shape is left out as warm-up.")
	}
	prefill, decode := newGrid(strings.Join(notes, " "))
	for point, passes := range points {
		addCells(prefill, decode, point, passes[min(1, len(passes)-1):], nil)
	}
	grid := []Map{completeWithSteps(*prefill), completeWithSteps(*decode)}
	rows, columns := len(grid[0].Batches), len(grid[0].Lengths)
	cells := len(grid[0].Cells)
	sparse := float64(cells) < leastFilled*float64(rows*columns)
	if sparse || max(rows, columns) > maxAxis {
		return nil
	}
	// Any traffic fills a grid of one row or column, and half of one with two. With this many
	// cells, batch sizes and prompt lengths recur in combination, which is rare by chance.
	crossed := cells >= rows+columns
	if !crossed && !repeated(points) {
		return nil
	}
	return grid
}

// repeated reports whether most requests are in two points or more that ran equally often, and more than once.
func repeated(points map[GridPoint][]wave) bool {
	all := 0
	// Both are by number of passes.
	cells, requests := map[int]int{}, map[int]int{}
	for point, waves := range points {
		passes := len(waves)
		all += passes * point.Batch
		cells[passes]++
		requests[passes] += passes * point.Batch
	}
	for passes := range cells {
		if passes > 1 && cells[passes] > 1 && float64(requests[passes]) >= leastInWaves*float64(all) {
			return true
		}
	}
	return false
}

func byGridPoint(waves []wave) map[GridPoint][]wave {
	found := map[GridPoint][]wave{}
	for _, w := range waves {
		found[w.GridPoint] = append(found[w.GridPoint], w)
	}
	return found
}

func newGrid(note string) (prefill, decode *Map) {
	prefill = &Map{Phase: semconv.Prefill, LengthAxis: PromptAxis}
	prefill.Note = "The steps that prefill the whole batch, added up; the median over passes. " + note
	decode = &Map{Phase: semconv.Decode, LengthAxis: PromptAxis}
	decode.Note = "Median of the steps in which the whole batch decodes. " + note
	return prefill, decode
}

func addCells(prefill, decode *Map, point GridPoint, passes []wave, noData *NoData) {
	prefillCell, decodeCell := point.Cell(), point.Cell()
	prefillCell.NoData, decodeCell.NoData = noData, noData
	if noData == nil {
		var prefills [][]*records.Step
		var decodes []*records.Step
		for _, pass := range passes {
			prefills = append(prefills, pass.prefills)
			decodes = append(decodes, pass.decodes...)
		}
		prefillCell.fill(prefills)
		decodeCell.fill(oneGroupEach(decodes))
		if len(decodes) == 0 {
			decodeCell.NoData = &NoData{"no step", "The whole batch never decoded in one step: " +
				"it is over the engine's limit, or the outputs were too short."}
		}
	}
	prefill.Cells = append(prefill.Cells, prefillCell)
	decode.Cells = append(decode.Cells, decodeCell)
}
