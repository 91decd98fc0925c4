package heatmap

import (
	"cmp"
	"math/bits"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// maxExact is how many distinct values an axis shows before it goes to powers of two.
const maxExact = 8

var binnedMaps = []struct {
	phase, axis, note string
	length            func(*records.Step) records.Value
}{
	{
		semconv.Prefill, "prompt tokens per request in the step",
		"Median of the steps that only prefill. A chunk counts with its own size.",
		func(s *records.Step) records.Value { return s.PrefillTokens() / s.BatchSize() },
	},
	{
		semconv.Mixed, "prompt tokens in the step",
		"Median of the steps that prefill beside decoding requests.",
		(*records.Step).PrefillTokens,
	},
	{
		semconv.Decode, "mean length of prompt and output", "Median of the steps that only decode.",
		func(s *records.Step) records.Value { return s.ContextTokens() / s.BatchSize() },
	},
}

func binned(rec *records.Recording) (found []Map) {
	for _, kind := range binnedMaps {
		steps := records.StepsIn(rec.Steps, kind.phase)
		batchOf := binsOf(steps, (*records.Step).BatchSize)
		lengthOf := binsOf(steps, kind.length)
		members := map[[2]Bin][]*records.Step{}
		for _, step := range steps {
			if step.BatchSize() > 0 {
				at := [2]Bin{batchOf(step), lengthOf(step)}
				members[at] = append(members[at], step)
			}
		}
		m := Map{Phase: kind.phase, Note: kind.note, LengthAxis: kind.axis}
		for at, steps := range members {
			cell := Cell{Batch: at[0], Length: at[1]}
			cell.fill(oneGroupEach(steps))
			m.Cells = append(m.Cells, cell)
		}
		if len(m.Cells) > 0 {
			found = append(found, completeWithSteps(m))
		}
	}
	return found
}

func binsOf(steps []*records.Step, of func(*records.Step) records.Value) func(*records.Step) Bin {
	whole := func(step *records.Step) int { return max(int(of(step).Or(0)), 0) }
	distinct := map[int]bool{}
	// Each power of two's bin is narrowed to the values in it.
	bins := map[int]Bin{}
	for _, step := range steps {
		n := whole(step)
		distinct[n] = true
		power := bits.Len(uint(n))
		bin := bins[power]
		bins[power] = Bin{min(cmp.Or(bin.From, n), n), max(bin.To, n)}
	}
	return func(step *records.Step) Bin {
		n := whole(step)
		if len(distinct) <= maxExact {
			return exactly(n)
		}
		return bins[bits.Len(uint(n))]
	}
}
