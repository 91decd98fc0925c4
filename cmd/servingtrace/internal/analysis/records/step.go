package records

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// UnknownPhase is the phase of a step whose batch was not recorded.
const UnknownPhase = "unknown"

// Phases lists the phases of a step.
var Phases = []string{semconv.Prefill, semconv.Mixed, semconv.Decode, UnknownPhase}

// SchedulerID names what makes steps: an instance, or one of its data-parallel ranks.
// One process can run several ranks, as MindIE's daemon does.
type SchedulerID struct {
	Process
	Engine string
	// Rank is empty if the span does not give it.
	Rank string
}

// Origin is what the steps of a scheduler have in common. They share one, so it must not be changed.
type Origin struct {
	Scheduler SchedulerID
	// EngineVersion and EngineSettings are those of the resource, or empty.
	EngineVersion, EngineSettings string
}

// Step is one pass of the model over a batch.
type Step struct {
	Measurements
	*Origin
	Trace             pcommon.TraceID
	Start, End        int64
	Schedule, Execute Period
	Phase             string

	// Uncertain is whether the recording cannot pin down the length of Execute.
	Uncertain bool
	// Unended is whether nothing shows its result. Execute is then only the moment at which it began.
	Unended bool

	Slow               bool
	SlowStage, Suspect string

	// Work is a detail. It is nil for a step without stages, which keeps the recorder's many steps small.
	Work *Work
}

// Duration returns the length of execute_model.
func (s *Step) Duration() Value {
	if s.Unended {
		return Unknown
	}
	return s.Execute.Duration()
}

// BatchSize returns the number of requests in the step.
func (s *Step) BatchSize() Value { return s.Get(measure.BatchRequests) }

// PrefillRequests returns how many of them prefill.
func (s *Step) PrefillRequests() Value { return s.Get(measure.BatchPrefillRequests) }

// Tokens returns the number of tokens that the step computes.
func (s *Step) Tokens() Value { return s.Get(measure.BatchTokens) }

// PrefillTokens returns how many of those are prefill.
func (s *Step) PrefillTokens() Value { return s.Get(measure.BatchPrefillTokens) }

// ContextTokens returns the sum of the requests' lengths.
func (s *Step) ContextTokens() Value { return s.Get(measure.BatchContext) }

// KVUsage returns the share of the KV cache that is in use, from 0 to 1.
func (s *Step) KVUsage() Value { return s.Get(measure.CacheUsage) }

// Expected returns how long similar steps take.
func (s *Step) Expected() Value { return s.Get(measure.ExpectedDuration) }

// Overlapped reports whether the step was handed to the model before the last one had ended.
func (s *Step) Overlapped() bool { return s.Get(measure.InFlightTime).Known() }

func readStep(tree Tree, origin *Origin, details bool) *Step {
	attrs := tree.Root.Attributes()
	step := &Step{
		Measurements: readMeasurements(attrs, stepRowsByAttribute),
		Trace:        tree.Root.TraceID(),
		Origin:       origin,
		Start:        int64(tree.Root.StartTimestamp()),
		End:          int64(tree.Root.EndTimestamp()),
		Phase:        cmp.Or(semconv.Text(attrs, semconv.StepPhase), UnknownPhase),
		Slow:         semconv.Flag(attrs, semconv.StepSlow),
		Uncertain:    semconv.Flag(attrs, semconv.StepUncertain),
		SlowStage:    semconv.Text(attrs, semconv.StepSlowStage),
		Suspect:      semconv.Text(attrs, semconv.StepSuspectID),
	}
	step.Set(measure.BatchPrefillRequests, step.PrefillRequests().Or(step.prefillsByPhase()))
	step.zeroAbsentOperators()
	for _, span := range tree.Descendants {
		switch span.Name() {
		case semconv.Schedule:
			step.Schedule = periodOf(span)
		case semconv.ExecuteModel:
			step.Execute = periodOf(span)
		}
	}
	if step.Uncertain && step.Execute.End == 0 {
		step.Unended, step.Execute.Start, step.Execute.End = true, step.End, step.End
	}
	if details {
		step.readStages(tree)
	}
	return step
}

// prefillsByPhase is for a step that only a profiler saw, which lists no members.
func (s *Step) prefillsByPhase() Value {
	switch s.Phase {
	case semconv.Prefill:
		return s.BatchSize()
	case semconv.Decode:
		return 0
	}
	return Unknown
}

// zeroAbsentOperators applies to a step whose device time is split by kind: a kind that is left out took no time.
func (s *Step) zeroAbsentOperators() {
	if slices.ContainsFunc(operatorIDs, func(id measure.ID) bool { return s.Get(id).Known() }) {
		for _, id := range operatorIDs {
			s.Set(id, s.Get(id).Or(0))
		}
	}
}

// StepsIn returns the steps of one phase.
func StepsIn(steps []*Step, phase string) (found []*Step) {
	for _, step := range steps {
		if step.Phase == phase {
			found = append(found, step)
		}
	}
	return found
}

// Certain returns the steps whose lengths the recording pins down.
func Certain(steps []*Step) []*Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s *Step) bool { return s.Uncertain })
}

// StepsBetween returns the steps whose execution starts in [start, end). The steps must be in order.
func StepsBetween(steps []*Step, start, end int64) []*Step {
	compareStart := func(s *Step, at int64) int { return cmp.Compare(s.Execute.Start, at) }
	from, _ := slices.BinarySearchFunc(steps, start, compareStart)
	to, _ := slices.BinarySearchFunc(steps, end, compareStart)
	return steps[from:max(from, to)]
}
