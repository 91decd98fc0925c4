package compare

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// Run keeps what a comparison needs of one recording, which is a third of its records. The zero value is ready for use.
type Run struct {
	Window records.Window

	requests []*request
	steps    []*step
	tally    records.Tally
}

type request struct {
	records.Measurements
	id, host, outcome  string
	start, end         int64
	cutShort, stranded bool
}

func (r *request) duration() value     { return records.Milliseconds(r.end - r.start) }
func (r *request) inputTokens() value  { return r.Get(measure.InputTokens) }
func (r *request) outputTokens() value { return r.Get(measure.OutputTokens) }

// wholeOutputTokens is unknown for an answer that was cut short, whose length says nothing of the load.
func (r *request) wholeOutputTokens() value {
	if r.cutShort {
		return records.Unknown
	}
	return r.outputTokens()
}

type step struct {
	records.Measurements
	phase string
	// start is that of its execution.
	start             int64
	schedule, execute value
	stages            []records.Stage
	uncertain         bool
}

// StageTimes implements records.Staged.
func (s *step) StageTimes() (schedule value, stages []records.Stage) { return s.schedule, s.stages }

func (s *step) batchKnown() bool { return s.Get(measure.BatchRequests).Known() }

// Consumer returns what to give to records.NewReader.
func (run *Run) Consumer() records.Consumer {
	return records.Consumer{Request: run.addRequest, Step: run.addStep, NeedsDetails: true}
}

func (run *Run) addRequest(r *records.Request) {
	run.tally.AddRequest(r)
	run.requests = append(run.requests, &request{
		Measurements: r.Measurements, id: r.ID, host: r.Host, outcome: r.Outcome, start: r.Start, end: r.End,
		cutShort: r.CutShort(), stranded: r.Hang != nil,
	})
}

func (run *Run) addStep(s *records.Step) {
	run.steps = append(run.steps, &step{
		Measurements: s.Measurements, phase: s.Phase, start: s.Execute.Start,
		schedule: s.Schedule.Duration(), execute: s.Duration(), stages: s.Stages(), uncertain: s.Uncertain,
	})
}

// Empty reports whether there was no request and no step.
func (run *Run) Empty() bool { return len(run.requests)+len(run.steps) == 0 }

// sort puts the requests and steps in order of their start.
func (run *Run) sort() {
	slices.SortStableFunc(run.requests, func(a, b *request) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.id, b.id)
	})
	slices.SortStableFunc(run.steps, func(a, b *step) int { return cmp.Compare(a.start, b.start) })
}

func (run *Run) stepsIn(phase string) []*step {
	return slices.DeleteFunc(slices.Clone(run.steps), func(s *step) bool { return s.phase != phase })
}

func (run *Run) outputTokenRate() value {
	return run.tally.Totals(records.Interval{}, run.Window).OutputTokenRate
}
