package servingtracereceiver

import (
	"cmp"
	"context"
	"math"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
)

// Run is one start of an engine.
type Run = follow.Run

// Survey is what is known of the input before it is read. Its times are as recorded, with the clock offsets.
type Survey struct {
	// Runs are in the order of their start. Files of the server's own spans have none.
	Runs         []Run
	HasSpanFiles bool
	// From and To are the first and the last time in any file.
	From, To int64
	// Beginnings visits the Arrived and Queued events of some runs, in no order, at a small part of the cost of reading.
	Beginnings func(runs []Run, visit func(event.Event))
}

// Part says what to read.
type Part struct {
	Runs []Run
	// From and To bound the time of interest. Reading begins early enough to know the requests that are
	// running at From, and goes on after To until Once.Enough holds.
	From, To int64
}

// narrow applies Once.Choose.
func (o *onceReader) narrow(ctx context.Context, follower *follow.Follower) error {
	survey := Survey{
		Runs: o.reading.Runs, HasSpanFiles: o.reading.HasSpanFiles,
		From: cmp.Or(o.spool.Oldest(), math.MaxInt64), To: o.spool.Newest,
		Beginnings: func(runs []Run, visit func(event.Event)) { follower.Beginnings(ctx, runs, visit) },
	}
	for _, run := range survey.Runs {
		survey.From, survey.To = min(survey.From, run.From), max(survey.To, run.To)
	}
	part, err := o.once.Choose(survey)
	if err != nil {
		return err
	}
	follower.KeepRuns(part.Runs)
	o.spansFrom, o.spansTo = follower.SkipTo(part.From), part.To
	o.first = follower.Status()
	o.latest = o.first
	o.showProgress()
	return nil
}
