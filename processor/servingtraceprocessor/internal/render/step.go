package render

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Step adds the trace of a settled step of a scheduler.
func (o *Output) Step(step *steps.Step, scheduler event.Process) {
	t := &tree{spans: o.spans(scheduler.Host), root: step.Ref}
	notable := step.Shape.PrefillRequests > 0 || step.Verdict.Slow

	// A slow rank's stages can outlast the result.
	end := step.End
	for _, stage := range step.Stages {
		if stage.Worker.Host == scheduler.Host {
			end = max(end, stage.End)
		}
	}
	root := t.addRoot(semconv.Step, min(step.Began(), step.Start), end, 14)
	putShape(root.Attributes(), step, notable)
	putEngine(root.Attributes(), step, scheduler)
	for _, request := range step.Linked {
		link(root, request)
	}

	parents := stageParents{root: root}
	if step.ScheduleEnd != 0 {
		parents.schedule = t.addChild(root, semconv.Schedule, step.ScheduleStart, step.ScheduleEnd, 1)
		parents.schedule.Attributes().PutBool(semconv.StepNotable, notable)
	}
	parents.execute = t.addChild(root, semconv.ExecuteModel, step.Start, step.End, 8)
	putShape(parents.execute.Attributes(), step, notable)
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

func putShape(attrs pcommon.Map, step *steps.Step, notable bool) {
	attrs.PutStr(semconv.StepPhase, phaseOf(step.Shape))
	attrs.PutInt(semconv.StepRequests, step.Shape.Requests)
	attrs.PutInt(semconv.StepTokens, step.Shape.Tokens)
	attrs.PutInt(semconv.StepPrefillTokens, step.Shape.PrefillTokens)
	attrs.PutBool(semconv.StepNotable, notable)
	if step.Overlapped {
		putSeconds(attrs, semconv.StepInFlight, step.End-step.HandOver)
	}
	putVerdict(attrs, &step.Verdict)
	event.PutAttributes(attrs, step.Profile)
}

func putVerdict(attrs pcommon.Map, v *steps.Verdict) {
	if v.Expected != 0 {
		putSeconds(attrs, semconv.StepExpected, v.Expected)
	}
	if v.Slow {
		attrs.PutBool(semconv.StepSlow, true)
	}
	if v.SlowStage != "" {
		attrs.PutStr(semconv.StepSlowStage, v.SlowStage)
	}
	if v.SlowWorker != 0 {
		attrs.PutInt(semconv.StepSlowProcess, v.SlowWorker)
	}
	if v.Suspect.Serial != 0 {
		attrs.PutStr(semconv.StepSuspectID, v.Suspect.ID)
	}
}

func putEngine(attrs pcommon.Map, step *steps.Step, scheduler event.Process) {
	attrs.PutInt(semconv.ProcessID, scheduler.PID)
	if !step.Shape.ContextUnknown {
		attrs.PutInt(semconv.StepContextTokens, step.Shape.DecodeContext+step.Shape.PrefillContext)
	}
	if step.Rank != "" {
		attrs.PutStr(semconv.DataParallelRank, step.Rank)
	}
	for _, reading := range step.Load {
		switch reading.Figure {
		case event.Waiting:
			attrs.PutInt(semconv.StepWaiting, int64(reading.Value))
		case event.Running:
			attrs.PutInt(semconv.StepRunning, int64(reading.Value))
		case event.Swapped:
			attrs.PutInt(semconv.StepSwapped, int64(reading.Value))
		case event.FreeBlocks:
			attrs.PutInt(semconv.StepFreeBlocks, int64(reading.Value))
		case event.CacheUsage:
			attrs.PutDouble(semconv.StepCacheUsage, reading.Value)
		default:
		}
	}
	if step.OmittedStages > 0 {
		attrs.PutInt(semconv.OmittedSpans, int64(step.OmittedStages))
	}
}

type stageParents struct{ root, schedule, execute ptrace.Span }

// choose returns a span that holds the stage in time: Jaeger takes a child that
// sticks out for clock skew. A slow rank, or a worker that prepares ahead, has
// stages that do not fit in execute_model, but the parts of them that do fit go there.
func (p stageParents) choose(step *steps.Step, stage steps.Stage, enclosing []ptrace.Span) ptrace.Span {
	executing := func(start, end int64) bool { return start >= step.Start && end <= step.End }
	if len(enclosing) > 0 {
		inner := enclosing[len(enclosing)-1]
		if executing(int64(inner.StartTimestamp()), int64(inner.EndTimestamp())) || !executing(stage.Start, stage.End) {
			return inner
		}
	}
	switch {
	case executing(stage.Start, stage.End):
		return p.execute
	case stage.End <= step.ScheduleEnd:
		return p.schedule
	}
	return p.root
}

// addStages nests each worker's stages by time.
func addStages(t *tree, step *steps.Step, host string, parents stageParents, notable bool) {
	// Sorting the stages themselves would copy them many times.
	stages := make([]*steps.Stage, 0, 16)
	for i := range step.Stages {
		stages = append(stages, &step.Stages[i])
	}
	slices.SortFunc(stages, func(a, b *steps.Stage) int {
		if a.Worker.PID != b.Worker.PID {
			return cmp.Compare(a.Worker.PID, b.Worker.PID)
		}
		if a.Worker.Host != b.Worker.Host {
			return cmp.Compare(a.Worker.Host, b.Worker.Host)
		}
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.Name, b.Name))
	})
	enclosing := make([]ptrace.Span, 0, 8)
	for i, stage := range stages {
		if i > 0 && stages[i-1].Worker != stage.Worker {
			enclosing = enclosing[:0]
		}
		for len(enclosing) > 0 && int64(enclosing[len(enclosing)-1].EndTimestamp()) < stage.End {
			enclosing = enclosing[:len(enclosing)-1]
		}
		parent := parents.choose(step, *stage, enclosing)
		span := t.addChild(parent, stageName(stage.Name), stage.Start, stage.End, 2)
		attrs := span.Attributes()
		event.PutAttributes(attrs, stage.Attributes)
		attrs.PutInt(semconv.ProcessID, stage.Worker.PID)
		attrs.PutBool(semconv.StepNotable, notable)
		if stage.Worker.Host != host {
			attrs.PutStr(semconv.HostName, stage.Worker.Host)
		}
		enclosing = append(enclosing, span)
	}
}

// stageName keeps a user's span from being counted as one of ours.
func stageName(name string) string {
	if semconv.IsDerivedName(name) {
		return "custom " + name
	}
	return name
}
