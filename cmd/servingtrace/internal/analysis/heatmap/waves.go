package heatmap

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// wave is a batch of equal prompts that had the engine to itself.
type wave struct {
	GridPoint
	start int64
	// prefills may be several: an engine cuts a large batch into chunks, and
	// starts on the first prompt before the others have reached it.
	prefills []*records.Step
	// decodes holds the steps in which the whole batch decoded.
	decodes []*records.Step
}

// findWaves cuts a run where the engine is idle, and returns the pieces that are waves.
func findWaves(rec *records.Recording) (waves []wave) {
	for rest := rec.Requests; len(rest) > 0; {
		count, end := 1, lastStepEnd(rest[0])
		for ; count < len(rest) && rest[count].Start < end; count++ {
			end = max(end, lastStepEnd(rest[count]))
		}
		if w, ok := newWave(rest[:count], records.StepsBetween(rec.Steps, rest[0].Start, end)); ok {
			waves = append(waves, w)
		}
		rest = rest[count:]
	}
	return waves
}

// lastStepEnd leaves out egress, which can outlast the client's next call.
func lastStepEnd(r *records.Request) int64 {
	if last := len(r.Phases) - 1; last >= 0 && r.Phases[last].Name == semconv.Egress {
		return r.Phases[last].Start
	}
	return r.End
}

func newWave(requests []*records.Request, steps []*records.Step) (w wave, ok bool) {
	prompt := requests[0].InputTokens()
	if slices.ContainsFunc(requests, func(r *records.Request) bool { return r.Partial || r.InputTokens() != prompt }) {
		return w, false
	}
	w = wave{GridPoint: GridPoint{len(requests), int(prompt)}, start: requests[0].Start}
	var computed records.Value
	for _, step := range steps {
		switch {
		case step.Phase != semconv.Decode:
			w.prefills = append(w.prefills, step)
			computed += step.PrefillTokens()
		case step.BatchSize() == records.Value(w.Batch):
			w.decodes = append(w.decodes, step)
		}
	}
	// Another total means a prefix-cache hit, a recomputation or a lost step.
	whole := computed > 0 && computed == prompt*records.Value(w.Batch)
	// Data-parallel ranks each run a part of the batch.
	shared := slices.ContainsFunc(w.prefills, func(s *records.Step) bool { return s.Scheduler != w.prefills[0].Scheduler })
	return w, whole && !shared
}
