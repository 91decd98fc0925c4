package render

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// ProfiledStep adds the trace of a step of which only an event.Profiled tells.
func (o *Output) ProfiledStep(ref ids.Ref, e *event.Event) {
	details := cmp.Or(e.Details, &event.Details{})
	p := &details.Profile
	notable := p.Phase == semconv.Prefill || p.Phase == semconv.Mixed
	values := o.emptyValues()
	for _, id := range [...]measure.ID{measure.BatchRequests, measure.BatchTokens, measure.BatchPrefillTokens} {
		values.SetCount(id, e.Count(id))
	}
	if p.ExecuteStart > 0 {
		values.SetNanoseconds(measure.InFlightTime, p.ExecuteEnd)
	}
	setTraced(values, e.Values)

	t := o.newTree(e.Process.Host, ref)
	root := t.addRoot(semconv.Step, e.End+p.ScheduleStart, e.End+max(p.ExecuteEnd, p.SampleEnd), 28)
	execute := t.addChild(root, semconv.ExecuteModel, e.End+p.ExecuteStart, e.End+p.ExecuteEnd, 26)
	putProfile(execute.Attributes(), details, *values, notable)

	values.SetCount(measure.BatchContext, e.Count(measure.BatchContext))
	values.Absorb(measure.OfStep, e.Values)
	putProfile(root.Attributes(), details, *values, notable)
	putScheduler(root.Attributes(), e.Process.PID, e.Process.Rank)

	addIfSeen := func(name string, start, end int64) {
		if start != 0 || end != 0 {
			t.addChild(root, name, e.End+start, e.End+end, 1).Attributes().PutBool(semconv.StepNotable, notable)
		}
	}
	addIfSeen(semconv.Schedule, p.ScheduleStart, p.ScheduleEnd)
	addIfSeen(semconv.Sample, p.SampleStart, p.SampleEnd)
}

// setTraced copies the times that a torch trace gave.
func setTraced(values *measure.Values, measured measure.Values) {
	for _, value := range measured {
		if value.ID.Traced() {
			values.Set(value.ID, value.Number)
		}
	}
}

func putProfile(attrs pcommon.Map, details *event.Details, values measure.Values, notable bool) {
	putText(attrs, semconv.StepPhase, details.Profile.Phase)
	putFlag(attrs, semconv.StepPhaseInferred, details.Profile.PhaseInferred)
	attrs.PutBool(semconv.StepNotable, notable)
	values.Put(attrs)
	event.PutAttributes(attrs, details.Attributes)
}
