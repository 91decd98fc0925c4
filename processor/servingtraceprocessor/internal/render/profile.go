package render

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// ProfiledStep adds the trace of a step of which only an event.Profiled tells.
func (o *Output) ProfiledStep(ref ids.Ref, e *event.Event) {
	t := &tree{spans: o.spans(e.Process.Host), root: ref}
	at := func(figure event.Figure) int64 {
		offset, _ := e.Figures.Get(figure)
		return e.End + int64(offset)
	}
	notable := e.Name == semconv.Prefill || e.Name == semconv.Mixed
	root := t.addRoot(semconv.Step, at(event.ScheduleBegunAfter), max(at(event.DoneAfter), at(event.SampleDoneAfter)), 28)
	putProfile(root.Attributes(), e, notable)
	root.Attributes().PutInt(semconv.ProcessID, e.Process.PID)
	putFigure(root.Attributes(), semconv.StepContextTokens, e, event.BatchContext)
	if e.Process.Rank != "" {
		root.Attributes().PutStr(semconv.DataParallelRank, e.Process.Rank)
	}
	stage := func(name string, begun, done event.Figure) {
		if _, known := e.Figures.Get(done); known {
			t.addChild(root, name, at(begun), at(done), 1).Attributes().PutBool(semconv.StepNotable, notable)
		}
	}
	putProfile(t.addChild(root, semconv.ExecuteModel, at(event.BegunAfter), at(event.DoneAfter), 26).Attributes(), e, notable)
	stage(semconv.Schedule, event.ScheduleBegunAfter, event.ScheduleDoneAfter)
	stage(semconv.Sample, event.SampleBegunAfter, event.SampleDoneAfter)
}

func putProfile(attrs pcommon.Map, e *event.Event, notable bool) {
	if e.Name != "" {
		attrs.PutStr(semconv.StepPhase, e.Name)
	}
	if _, inferred := e.Figures.Get(event.PhaseInferred); inferred {
		attrs.PutBool(semconv.StepPhaseInferred, true)
	}
	putFigure(attrs, semconv.StepRequests, e, event.BatchRequests)
	putFigure(attrs, semconv.StepTokens, e, event.BatchTokens)
	putFigure(attrs, semconv.StepPrefillTokens, e, event.BatchPrefillTokens)
	attrs.PutBool(semconv.StepNotable, notable)
	if _, overlapped := e.Figures.Get(event.BegunAfter); overlapped {
		done, _ := e.Figures.Get(event.DoneAfter)
		putSeconds(attrs, semconv.StepInFlight, int64(done))
	}
	if e.Details != nil {
		event.PutAttributes(attrs, e.Details.Attributes)
	}
}

func putFigure(attrs pcommon.Map, key string, e *event.Event, figure event.Figure) {
	if value, known := e.Figures.Get(figure); known {
		attrs.PutInt(key, int64(value))
	}
}
