package ranks

import (
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// AddChanges adds its part, if that has changed since MarkSaved.
func (t *Tracker) AddChanges(parts state.Changes) {
	if t.unsaved {
		parts[stored.RanksPart] = stored.Ranks{NextSweep: t.nextSweep, Ranks: stored.Each(t.all, (*Rank).snapshot)}
	}
}

// MarkSaved is told that the changes have been stored.
func (t *Tracker) MarkSaved() { t.unsaved = false }

func (r *Rank) snapshot() stored.Rank {
	x, d := &r.experts, &r.device
	return stored.Rank{
		Process: stored.NewProcess(r.Process), Number: r.Number, Device: r.Device, LastHeard: r.lastHeard,
		Counters: stored.Each(x.counters[:], func(c counter) stored.Counter { return stored.Counter(c) }),
		Held:     stored.Each(x.held, func(row totalsRow) stored.TotalsRow { return stored.TotalsRow(row) }),
		Passes:   x.passes, Lead: x.lead, Repeats: x.repeats,
		Kernels:     stored.Each(d.kernels, func(k timedKernel) stored.Kernel { return stored.Kernel(k) }),
		LostThrough: d.lostThrough, PassStart: d.passStart, PassEnd: d.passEnd,
	}
}

// Restore takes its part of a record, if there is one.
func (t *Tracker) Restore(record state.Record) error {
	part, ok := record[stored.RanksPart]
	if !ok {
		return nil
	}
	var saved stored.Ranks
	if err := part.Decode(&saved); err != nil {
		return err
	}
	t.nextSweep = saved.NextSweep
	for _, s := range saved.Ranks {
		process, err := s.Process.Restore()
		if err != nil {
			return err
		}
		r := &Rank{Process: process, Number: s.Number, Device: s.Device, lastHeard: s.LastHeard}
		r.experts = experts{passes: s.Passes, lead: s.Lead, repeats: s.Repeats}
		r.experts.held = stored.Each(s.Held, func(row stored.TotalsRow) totalsRow { return totalsRow(row) })
		copy(r.experts.counters[:], stored.Each(s.Counters, func(c stored.Counter) counter { return counter(c) }))
		r.device = device{lostThrough: s.LostThrough, passStart: s.PassStart, passEnd: s.PassEnd}
		r.device.kernels = stored.Each(s.Kernels, func(k stored.Kernel) timedKernel {
			k.Kind = min(k.Kind, kernel.Other) // A later version may have more kinds.
			return timedKernel(k)
		})
		t.add(r)
	}
	return nil
}
