package baseline

import "github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"

// Snapshot returns the baseline as it is stored.
func (b *Baseline) Snapshot() stored.Baseline {
	cells := stored.Each(b.cells, func(c *cell) stored.Cell { return stored.Cell(*c) })
	return stored.Baseline{Cells: cells, Steps: b.steps, SlowStreak: b.slowStreak}
}

// Restore returns the baseline that was stored.
func Restore(saved stored.Baseline) Baseline {
	cells := stored.Each(saved.Cells, func(c stored.Cell) *cell { return new(cell(c)) })
	return Baseline{cells: cells, steps: saved.Steps, slowStreak: saved.SlowStreak}
}
