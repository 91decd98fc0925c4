package heatmap

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// isSweep judges a run of waves, a second apart.
func isSweep(waves ...[]GridPoint) bool {
	rec := &records.Recording{}
	for i, point := range slices.Concat(waves...) {
		at := int64(i+1) * 1e9
		for range point.Batch {
			request := &records.Request{Start: at, End: at + 1e8}
			request.Set(measure.InputTokens, records.Value(point.Prompt))
			rec.Requests = append(rec.Requests, request)
		}
		step := &records.Step{Origin: &records.Origin{}, Phase: semconv.Prefill, Execute: records.Period{Start: at, End: at + 1e7}}
		step.Set(measure.BatchRequests, records.Value(point.Batch))
		step.Set(measure.BatchPrefillTokens, records.Value(point.Batch*point.Prompt))
		rec.Steps = append(rec.Steps, step)
	}
	_, found := Of(rec)
	return found
}

func grid(passes int, batches []int, prompts ...int) (waves []GridPoint) {
	for _, batch := range batches {
		for _, prompt := range prompts {
			waves = append(waves, slices.Repeat([]GridPoint{{batch, prompt}}, passes)...)
		}
	}
	return waves
}

func TestOrdinaryTrafficIsNoSweep(t *testing.T) {
	one, burst := []int{1}, []int{64}
	lone := grid(1, one, 17, 230, 45, 812, 66, 91, 400, 33, 120, 77)
	assert.False(t, isSweep(grid(1, one, 128), grid(1, burst, 128)), "a warm-up and a burst")
	assert.False(t, isSweep(grid(3, one, 128), grid(10, burst, 128)), "warm-ups and bursts")
	assert.False(t, isSweep(grid(2, one, 17), grid(1, burst, 128)), "warm-ups of another length")
	assert.False(t, isSweep(lone), "lone requests")
	assert.False(t, isSweep(lone, grid(1, burst, 128)), "lone requests and a burst")
	assert.False(t, isSweep(grid(30, one, 128), grid(9, []int{2}, 128), grid(2, []int{3, 4}, 128)), "a light load of equal prompts")
}

func TestASweepIsRecognised(t *testing.T) {
	assert.True(t, isSweep(grid(4, []int{1, 2, 4, 8}, 128, 512, 2048)), "the defaults")
	assert.True(t, isSweep(grid(1, []int{1, 2}, 128, 512)), "one pass")
	assert.True(t, isSweep(grid(4, []int{1, 64}, 128)), "one column")
	assert.True(t, isSweep(grid(1, []int{1}, 5), grid(4, []int{1}, 128, 512, 2048)), "one row, after a trial request")
	assert.True(t, isSweep(grid(4, []int{1}, 128, 512), grid(4, []int{8}, 128)), "a cell over the token budget")
}
