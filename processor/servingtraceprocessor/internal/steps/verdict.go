package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
)

// Verdict says how a step compares with its scheduler's others. Times are nanoseconds.
type Verdict struct {
	// Judged is whether the baseline had anything to say of its shape.
	Judged bool
	// Expected is what execute_model should have taken, or zero if nothing is claimed.
	Expected int64
	Slow     bool
	// Excess and ScheduleExcess are by how much a slow step's execute_model and scheduling overran.
	Excess, ScheduleExcess int64
	// SlowStage is the stage that grew most, if known, and SlowWorker the pid of a straggling rank.
	SlowStage  string
	SlowWorker int64
	// PrefillCost is what the step's prefill work added to it, unless PrefillCostUnknown.
	PrefillCost        int64
	PrefillCostUnknown bool
	// SamplingGrew is whether SlowStage is the sampling, and the host does not usually wait for the device there.
	SamplingGrew bool
	// Candidate is the serial of the request whose joining began this run of slow steps.
	// It is also the Suspect if more than that speaks against it.
	Candidate uint64
	Suspect   RequestRef
}

// comparable reports whether enough is known of the batch to hold it against others.
// A prefill of unknown length can rightly take any time.
func (s Shape) comparable() bool { return s.PrefillTokens != event.Unknown }

// leastTokens takes one token for each decoding member where their counts are unknown.
func (s Shape) leastTokens() int64 {
	if s.Tokens != event.Unknown {
		return s.Tokens
	}
	return s.PrefillTokens + s.Requests - s.PrefillRequests
}

func (s Shape) sizes() baseline.Sizes {
	context, attention := s.DecodeContext+s.PrefillContext, s.DecodeContext+s.PrefillAttention
	return baseline.NewSizes(s.Requests, s.leastTokens(), context, attention)
}

// decodeSizes is the sizes of its decode work, or of the least step if it has none.
func (s Shape) decodeSizes() baseline.Sizes {
	requests, tokens := max(s.Requests-s.PrefillRequests, 1), s.leastTokens()-s.PrefillTokens
	return baseline.NewSizes(requests, tokens, s.DecodeContext, s.DecodeContext)
}

// judge fills in a step's verdict, apart from its suspect.
func (s *Scheduler) judge(step *Step) {
	if step.Shape.comparable() && !step.Overlap.Uncertain {
		s.judgeDuration(step)
	}
	if step.Shape.PrefillRequests > 0 && step.Shape.Requests > 1 {
		cost, known := s.prefillCost(step)
		step.Verdict.PrefillCost, step.Verdict.PrefillCostUnknown = cost, !known
	}
	if step.Shape.PrefillRequests > 0 || step.Verdict.Slow {
		s.LastHeavyEnd = step.End
	}
}

func (s *Scheduler) judgeDuration(step *Step) {
	expected, ok := s.baseline.Expect(step.Shape.sizes())
	if !ok {
		return
	}
	duration, stages := float64(step.End-step.Start), s.stageTimes(step)
	scheduleExcess := max(stages[stageSchedule]-expected.Stages[stageSchedule], 0)
	slow := duration+scheduleExcess > expected.SlowAbove
	if slow && step.Shape.HasUnknownJoiner {
		// The newcomer's context may explain it, and the steps to come.
		s.baseline = baseline.Baseline{}
		return
	}
	v := &step.Verdict
	v.Judged, v.Slow = true, slow
	if slow || expected.Close {
		v.Expected = int64(expected.Duration)
	}
	if slow {
		v.Excess, v.ScheduleExcess = int64(max(duration-expected.Duration, 0)), int64(scheduleExcess)
		findSlowStage(step, stages, expected.Stages)
		v.SamplingGrew = v.SlowStage == semconv.Sample && expected.Stages[stageSample] < expected.Duration/2
	}
}

// learnDuration moves the baseline and the model on. A step that a request may have slowed says nothing of the engine.
func (s *Scheduler) learnDuration(step *Step) {
	shape, duration := step.Shape, float64(step.End-step.Start)
	if !shape.comparable() || step.Overlap.Uncertain || step.Verdict.Candidate != 0 {
		return
	}
	s.stepTime.Learn(shape.forModel(), duration)
	if step.Verdict.Slow {
		s.baseline.RecordSlow(shape.sizes())
	} else {
		s.baseline.Learn(shape.sizes(), shape.PrefillRequests == 0, duration, s.stageTimes(step))
	}
}

// HeavyDuring reports whether the scheduler prefilled, or was slow, during another scheduler's step.
func (s *Scheduler) HeavyDuring(other *Step) bool {
	return s.LastHeavyEnd > other.Start || slices.ContainsFunc(s.open, func(step *Step) bool {
		return step.Shape.PrefillRequests > 0 && step.Began() < other.End
	})
}

// NextIsSlow reports whether the step after the one just settled has ended, and is slow too.
func (s *Scheduler) NextIsSlow() bool {
	if len(s.open) == 0 || !s.open[0].Shape.comparable() {
		return false
	}
	next := s.open[0]
	start, end := max(next.HandOver, s.LastEnd), max(s.finished(next), next.Sampled)
	expected, ok := s.baseline.Expect(next.Shape.sizes())
	return ok && float64(end-start) > expected.SlowAbove
}
