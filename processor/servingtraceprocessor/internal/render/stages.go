package render

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// stageParents holds the spans of a step under which a stage can go.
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
	if t.output.Omit.MinorStages && slices.ContainsFunc(stages, isForward) {
		stages = slices.DeleteFunc(stages, func(s *steps.Stage) bool { return !isForward(s) && !semconv.IsSampling(s.Name) })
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
		span, noted := t.addNoted(parent, stageName(stage.Name), stage.Start, stage.End, 2)
		attrs := span.Attributes()
		if noted {
			event.PutAttributes(attrs, stage.Attributes)
		}
		attrs.PutInt(semconv.ProcessID, stage.Worker.PID)
		if noted {
			attrs.PutBool(semconv.StepNotable, notable)
		}
		if stage.Worker.Host != host {
			attrs.PutStr(semconv.HostName, stage.Worker.Host)
		}
		enclosing = append(enclosing, span)
	}
}

func isForward(stage *steps.Stage) bool { return stage.Name == semconv.Forward }

// stageName keeps a user's span from being counted as one of ours.
func stageName(name string) string {
	if semconv.IsDerivedName(name) {
		return "custom " + name
	}
	return name
}
