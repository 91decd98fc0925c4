package records

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// restStage names the part of execute_model that lies in no stage.
const restStage = "rest of execute_model"

// Work is what the workers did in a step.
type Work struct {
	// Stages holds one worker's outermost stages, and what they leave of execute_model.
	Stages []Stage
	// Sampling is that worker's time in sampling, however it is nested.
	Sampling Value
	// Forwards holds every worker's forward pass.
	Forwards []Forward
}

var noWork = Work{Sampling: Unknown}

// Stages returns those of its Work, if any.
func (s *Step) Stages() []Stage { return cmp.Or(s.Work, &noWork).Stages }

// Sampling returns that of its Work, or Unknown.
func (s *Step) Sampling() Value { return cmp.Or(s.Work, &noWork).Sampling }

// Forwards returns those of its Work, if any.
func (s *Step) Forwards() []Forward { return cmp.Or(s.Work, &noWork).Forwards }

// Stage is the time that a step spent in spans of one name.
type Stage struct {
	Name     string
	Duration Value
}

// Forward is a worker's forward pass.
type Forward struct {
	Step       *Step
	Worker     Process
	Start, End int64
}

// Duration returns the length of the pass.
func (f *Forward) Duration() Value { return Milliseconds(f.End - f.Start) }

type workerSpan struct {
	Interval
	worker Process
}

func (s *Step) readStages(tree Tree) {
	spans, work := make([]workerSpan, 0, 32), noWork
	for _, span := range tree.Descendants {
		if span.Name() == semconv.Schedule || span.Name() == semconv.ExecuteModel {
			continue
		}
		stage := workerSpan{intervalOf(span), tree.ProcessOf(span)}
		spans = append(spans, stage)
		if stage.Name == semconv.Forward {
			work.Forwards = append(work.Forwards, Forward{Step: s, Worker: stage.worker, Start: stage.Start, End: stage.End})
		}
	}
	if len(spans) > 0 {
		work.sumStages(spansOfOneWorker(spans), s.Execute)
		s.Work = new(work)
	}
}

// spansOfOneWorker keeps the spans of the worker with the lowest pid among those with a forward pass:
// adding up ranks would count the same time several times. It drops spans that wrap the forward pass,
// which would hide it. In the result a span comes before those that it encloses.
func spansOfOneWorker(spans []workerSpan) []workerSpan {
	chosen := spans[0]
	for _, span := range spans {
		if span.Name == semconv.Forward && (chosen.Name != semconv.Forward || span.worker.PID < chosen.worker.PID) {
			chosen = span
		}
	}
	spans = slices.DeleteFunc(spans, func(span workerSpan) bool {
		encloses := span.Start <= chosen.Start && span.End >= chosen.End
		wrapsForward := encloses && chosen.Name == semconv.Forward && span.Name != semconv.Forward
		return wrapsForward || span.worker != chosen.worker
	})
	slices.SortStableFunc(spans, func(a, b workerSpan) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	return spans
}

func (w *Work) sumStages(spans []workerSpan, execute Period) {
	rest := execute.End - execute.Start
	var coveredUntil int64
	w.Stages = make([]Stage, 0, 5)
	for _, span := range spans {
		if semconv.IsSampling(span.Name) {
			w.Sampling = max(w.Sampling.Or(0), span.Duration())
		}
		if span.End <= coveredUntil {
			continue // It is nested in an earlier one.
		}
		from := max(span.Start, execute.Start, coveredUntil)
		to := min(span.End, execute.End)
		rest -= max(to-from, 0)
		coveredUntil = span.End
		w.addStage(span.Name, span.Duration())
	}
	w.addStage(restStage, Milliseconds(rest))
}

func (w *Work) addStage(name string, duration Value) {
	if at := slices.IndexFunc(w.Stages, func(stage Stage) bool { return stage.Name == name }); at >= 0 {
		w.Stages[at].Duration += duration
	} else {
		w.Stages = append(w.Stages, Stage{name, duration})
	}
}

// Staged is a Step, or what is kept of one.
type Staged interface {
	StageTimes() (schedule Value, stages []Stage)
}

// StageTimes implements Staged.
func (s *Step) StageTimes() (schedule Value, stages []Stage) {
	return s.Schedule.Duration(), s.Stages()
}

func timeInStage(step Staged, name string) Value {
	schedule, stages := step.StageTimes()
	if name == semconv.Schedule {
		return schedule
	}
	for _, stage := range stages {
		if stage.Name == name {
			return stage.Duration
		}
	}
	return Unknown
}

// StageMetrics returns the stages that any of the steps has, in about the order in which they run.
func StageMetrics[T Staged](steps []T) (metrics []Metric[T]) {
	var names []string
	scheduled := false
	for _, step := range steps {
		schedule, stages := step.StageTimes()
		scheduled = scheduled || schedule.Known()
		for _, stage := range stages {
			if stage.Name != restStage && !slices.Contains(names, stage.Name) {
				names = append(names, stage.Name)
			}
		}
	}
	if len(names) > 0 {
		names = append(names, restStage)
	}
	if scheduled {
		names = slices.Insert(names, 0, semconv.Schedule)
	}
	for _, name := range names {
		metrics = append(metrics, DurationMetric(name, func(step T) Value { return timeInStage(step, name) }))
	}
	return metrics
}
