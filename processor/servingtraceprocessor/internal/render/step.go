package render

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Step adds the trace of a step that has a result.
func (o *Output) Step(step *steps.Step, scheduler *event.Process) {
	t := o.newTree(scheduler.Host, step.Ref)
	notable := step.Shape.PrefillRequests > 0 || step.Verdict.Slow

	// A slow rank's stages can outlast the result.
	end := step.End
	for i := range step.Stages {
		if stage := &step.Stages[i]; stage.Worker.Host == scheduler.Host {
			end = max(end, stage.End)
		}
	}
	parents := stageParents{root: t.addRoot(semconv.Step, min(step.Began(), step.Start), end, 14)}
	var noted bool
	if step.ScheduleEnd != 0 {
		parents.schedule, noted = t.addNoted(parents.root, semconv.Schedule, step.ScheduleStart, step.ScheduleEnd, 1)
		if noted {
			parents.schedule.Attributes().PutBool(semconv.StepNotable, notable)
		}
	}
	parents.execute, noted = t.addNoted(parents.root, semconv.ExecuteModel, step.Start, step.End, 8)

	values := o.emptyValues()
	setExecution(values, step)
	if noted {
		putExecution(parents.execute.Attributes(), step, *values, notable)
	}

	// The root also says what only the scheduler knows.
	attrs := parents.root.Attributes()
	values.SetCount(measure.BatchPrefillRequests, step.Shape.PrefillRequests)
	if !step.Shape.ContextUnknown {
		values.SetCount(measure.BatchContext, step.Shape.DecodeContext+step.Shape.PrefillContext)
	}
	if !step.Shape.ContextUnknown && step.Shape.PrefillTokens > 0 {
		values.SetCount(measure.BatchPrefillContext, step.Shape.PrefillContext)
		values.SetCount(measure.BatchPrefillPairs, step.Shape.PrefillAttention)
	}
	putExecution(attrs, step, *values, notable)
	step.Load.Put(attrs)
	putFlag(attrs, semconv.StepThenIdle, step.ThenIdle)
	step.Measured.Put(attrs)
	putScheduler(attrs, scheduler.PID, step.Rank)
	putNonZero(attrs, semconv.OmittedSpans, int64(step.OmittedStages))
	for _, request := range step.Linked {
		t.link(parents.root, request)
	}
	addStages(t, step, scheduler.Host, parents, notable)
}

func phaseOf(shape steps.Shape) string {
	switch shape.PrefillRequests {
	case 0:
		return semconv.Decode
	case shape.Requests:
		return semconv.Prefill
	}
	return semconv.Mixed
}

// setExecution sets the measurements that both step and execute_model have.
func setExecution(values *measure.Values, step *steps.Step) {
	values.SetCount(measure.BatchRequests, step.Shape.Requests)
	values.SetCount(measure.BatchTokens, step.Shape.Tokens)
	values.SetCount(measure.BatchPrefillTokens, step.Shape.PrefillTokens)
	if step.Overlapped && !step.StartsWithWorker {
		values.SetNanoseconds(measure.InFlightTime, step.End-step.HandOver)
	}
	if step.Verdict.Expected != 0 {
		values.SetNanoseconds(measure.ExpectedDuration, step.Verdict.Expected)
	}
	setTraced(values, step.Measured)
}

func putExecution(attrs pcommon.Map, step *steps.Step, values measure.Values, notable bool) {
	attrs.PutStr(semconv.StepPhase, phaseOf(step.Shape))
	attrs.PutBool(semconv.StepNotable, notable)
	values.Put(attrs)
	v := &step.Verdict
	putFlag(attrs, semconv.StepUncertain, step.Overlap.Uncertain)
	putFlag(attrs, semconv.StepSlow, v.Slow)
	putText(attrs, semconv.StepSlowStage, v.SlowStage)
	putNonZero(attrs, semconv.StepSlowProcess, v.SlowWorker)
	putText(attrs, semconv.StepSuspectID, v.Suspect.ID)
	event.PutAttributes(attrs, step.Profile)
}

func putScheduler(attrs pcommon.Map, pid int64, rank string) {
	attrs.PutInt(semconv.ProcessID, pid)
	putText(attrs, semconv.DataParallelRank, rank)
}
