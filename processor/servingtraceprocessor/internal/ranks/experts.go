package ranks

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Load is the tokens that a rank's slots got between two rows of one counter.
type Load struct {
	Start, End int64
	// Tokens holds the slots of one layer after another.
	Tokens []int64
	Layers int
	// Counter is 0 or 1. Phase is what it seems to count so far, or empty.
	Counter int
	Phase   string
	// Opening is whether it is the counter's first row, whose tokens came at an unknown time.
	Opening bool
}

// experts turns a rank's running totals into loads.
type experts struct {
	counters counters
	// held are the rows that wait for later ones to show whose they are.
	held []totalsRow
	// passes counts the forward passes since the last row.
	passes int64
	// lead is the first request of the last pass. repeats counts the passes that kept it, less those that did not.
	lead    string
	repeats int64
}

func (x *experts) notePass(lead []byte) {
	x.passes++
	switch {
	case len(lead) == 0:
	case string(lead) == x.lead:
		x.repeats++
	default:
		x.lead = string(lead)
		x.repeats--
	}
}

// Count takes an event.ExpertsCounted.
func (t *Tracker) Count(e *event.Event) {
	table := cmp.Or(e.Details, &event.Details{}).Table
	totals := table.Numbers()
	if totals == nil {
		t.env.Totals.Misshapen++
		return
	}
	r := t.Of(e)
	r.Number = table.Rank
	x := &r.experts
	x.held = append(x.held, totalsRow{At: e.End, Layers: int(table.Layers), Totals: totals, Passes: x.passes})
	x.passes = 0
	t.releaseRows(r, lookAhead)
}

// releaseRows gives out the held rows but for the last few.
func (t *Tracker) releaseRows(r *Rank, keep int) {
	for x := &r.experts; len(x.held) > keep; x.held = slices.Delete(x.held, 0, 1) {
		rows := x.usualRows()
		if len(rows) == 0 || rows[0].At != x.held[0].At {
			t.env.Totals.Misshapen++
			continue
		}
		row := rows[0]
		best, _ := x.counters.explain(rows)
		before := x.counters[best.counter]
		load := Load{Start: before.At, End: row.At, Layers: row.Layers, Counter: best.counter, Opening: before.At == 0}
		if load.Opening || load.Start > load.End {
			load.Start = load.End
		}
		load.Tokens = slices.Clone(row.Totals)
		if !best.fromZero {
			for i, earlier := range before.Totals {
				load.Tokens[i] -= earlier
			}
		}
		x.counters = x.counters.after(row, best)
		load.Phase = cmp.Or(r.Process.Side, x.phaseOf(best.counter))
		t.env.Load(r, load)
	}
}

// usualRows returns the held rows that have the rank's shape: that of its rows before, or else of most.
func (x *experts) usualRows() (usual []totalsRow) {
	withShape := func(layers, cells int) []totalsRow {
		return slices.DeleteFunc(slices.Clone(x.held), func(r totalsRow) bool {
			return r.Layers != layers || len(r.Totals) != cells
		})
	}
	if first := x.counters[0]; first.Rows > 0 {
		return withShape(first.Layers, len(first.Totals))
	}
	for _, row := range x.held {
		if alike := withShape(row.Layers, len(row.Totals)); len(alike) > len(usual) {
			usual = alike
		}
	}
	return usual
}

// phaseOf guesses what a counter counts. A prefill has more tokens than a decode, and brings new requests.
func (x *experts) phaseOf(counter int) string {
	own, other := &x.counters[counter], &x.counters[1-counter]
	switch {
	case other.Rows > 0 && own.meanRise() > other.meanRise():
		return semconv.Prefill
	case other.Rows > 0, x.repeats > 0:
		return semconv.Decode
	case x.repeats < 0:
		return semconv.Prefill
	}
	return ""
}
