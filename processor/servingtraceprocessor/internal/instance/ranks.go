package instance

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ranks"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file gives out the spans of single ranks: their experts' load and their devices' work.

// namedGroup is the group of all ranks of an instance that spans hosts.
const namedGroup = "all hosts"

func (in *Instance) newRanks() *ranks.Tracker {
	return ranks.NewTracker(ranks.Environment{
		Load: func(r *ranks.Rank, load ranks.Load) {
			in.output.ExpertLoad(in.rankSpan(r, semconv.ExpertLoad, load.End), load)
		},
		Pass:   in.emitPass,
		Totals: &in.env.Totals.Ranks,
	})
}

func (in *Instance) rankSpan(r *ranks.Rank, name string, at int64) render.RankSpan {
	parent := event.Process{Host: r.Process.Host, PID: r.Process.Parent}
	span := render.RankSpan{Ref: in.ids.OfRank(name, r.Process.Host, r.Process.PID, at), Rank: r, Group: parent.String()}
	if in.named {
		span.Group = cmp.Or(r.Process.Side, namedGroup)
	}
	return span
}

func (in *Instance) placeExperts(e *event.Event) {
	table := cmp.Or(e.Details, &event.Details{}).Table
	slots := table.Numbers()
	if slots == nil {
		in.env.Totals.Ranks.Misshapen++
		return
	}
	r := in.ranks.Of(e)
	r.Number = table.Rank
	in.output.ExpertPlacement(in.rankSpan(r, semconv.ExpertPlacement, e.End), e.End, int(table.Layers), slots)
}

// emitPass gives out a pass that no scheduler knows of. The first rank's stands for the step, as a torch trace's does.
func (in *Instance) emitPass(r *ranks.Rank, work *ranks.Work) {
	if len(in.schedulers.all) == 0 && in.ranks.Leads(r) {
		in.addProfile(&event.Event{
			Kind: event.Profiled, Start: work.Start, End: work.Start, Process: &r.Process, Values: work.Values,
			Details: &event.Details{Profile: event.Profile{ExecuteEnd: work.End - work.Start}},
		})
	}
	in.output.RankWork(in.rankSpan(r, semconv.RankWork, work.Start), work, nil)
}

// measureRanks gives a step its first rank's device times, unless a torch trace has given some.
func (in *Instance) measureRanks(step *steps.Step, schedulerHost string) {
	in.ranks.Settle(step, schedulerHost, func(r *ranks.Rank, work *ranks.Work) {
		if _, measured := step.Measured.Get(measure.DeviceBusyTime); !measured {
			step.Measured.Absorb(measure.OfStep, work.Values)
		}
		span := in.rankSpan(r, semconv.RankWork, work.Start)
		span.Ref.Trace, span.Step = step.Ref.Trace, step.Ref
		in.output.RankWork(span, work, nil)
	})
}

// addRankProfile gives out one rank's part in a step, from one of several ranks' torch traces.
func (in *Instance) addRankProfile(e *event.Event) {
	details := cmp.Or(e.Details, &event.Details{})
	r := &ranks.Rank{Process: *e.Process, Number: event.Unknown, Device: event.Unknown}
	work := &ranks.Work{Start: e.End, End: e.End + details.Profile.ExecuteEnd, Values: e.Values}
	in.output.RankWork(in.rankSpan(r, semconv.RankWork, e.End), work, details.Attributes)
}
