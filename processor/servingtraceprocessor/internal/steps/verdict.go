package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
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
	// Suspect is the request whose joining began this run of slow steps.
	Suspect RequestRef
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
	}
}

func (s *Scheduler) prefillCost(step *Step) (cost int64, known bool) {
	if !step.Shape.comparable() {
		return 0, false
	}
	usual := float64(step.End - step.Start - step.Verdict.Excess - step.Overlap.NextLaunch)
	decodeAlone, known := s.baseline.WithoutPrefill(step.Shape.decodeSizes(), float64(step.Shape.leastTokens()), usual)
	if !known {
		return 0, false
	}
	return int64(usual - decodeAlone), true
}

// learnDuration moves the baseline on. A step that a suspect explains says nothing of the engine.
func (s *Scheduler) learnDuration(step *Step) {
	switch shape := step.Shape; {
	case !shape.comparable(), step.Overlap.Uncertain:
	case !step.Verdict.Slow:
		s.baseline.Learn(shape.sizes(), shape.PrefillRequests == 0, float64(step.End-step.Start), s.stageTimes(step))
	case step.Verdict.Suspect.Serial == 0:
		s.baseline.RecordSlow(shape.sizes())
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
