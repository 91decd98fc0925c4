package steps

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/baseline"
)

// The order of baseline.Stages.
const (
	stageSchedule = iota
	stagePrepare
	stageForward
	stageSample
	stageOther
)

var stageNames = [...]string{semconv.Schedule, "prepare", "forward", "sample", "other"}

// Verdict says how a step compares with the engine's others. Times are nanoseconds.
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
	// PrefillCost is what the step's prefill work added to it, unless it is Unsplit.
	PrefillCost int64
	Unsplit     bool
	// Suspect is the request whose joining began this run of slow steps.
	Suspect Party
}

func (s Shape) whole() baseline.Shape {
	return baseline.NewShape(s.Requests, s.Tokens, s.DecodeContext+s.PrefillContext, s.DecodeContext+s.PrefillAttention)
}

// withoutPrefill is the shape of its decode work, or of the least step if it has none.
func (s Shape) withoutPrefill() baseline.Shape {
	return baseline.NewShape(max(s.Requests-s.PrefillRequests, 1), s.Tokens-s.PrefillTokens, s.DecodeContext, s.DecodeContext)
}

// Judge fills in a settled step's verdict, apart from its suspect.
func (g *Engine) Judge(step *Step) {
	v, duration := &step.Verdict, float64(step.End-step.Start)
	expected, judged := g.Baseline.Expect(step.Shape.whole())
	stages := g.stagesOf(step)
	excess, scheduleExcess := max(duration-expected.Duration, 0), max(stages[stageSchedule]-expected.Stages[stageSchedule], 0)
	slow := judged && duration+scheduleExcess > expected.SlowAbove
	if slow && step.Shape.Stranger {
		// The newcomer's context may explain it, and the steps to come.
		g.Baseline, judged, slow = baseline.Baseline{}, false, false
	}
	v.Judged, v.Slow = judged, slow
	if slow {
		v.Excess, v.ScheduleExcess = int64(excess), int64(scheduleExcess)
		g.findSlowStage(step, stages, expected.Stages)
	}
	if slow || (judged && expected.Close) {
		v.Expected = int64(expected.Duration)
	}
	if step.Shape.PrefillRequests > 0 && step.Shape.Requests > 1 {
		usual := duration - float64(v.Excess)
		alone, ok := g.Baseline.WithoutPrefill(step.Shape.withoutPrefill(), float64(step.Shape.Tokens), usual)
		if ok {
			v.PrefillCost = int64(usual - alone)
		}
		v.Unsplit = !ok
	}
	if step.Shape.PrefillRequests > 0 || slow {
		g.LastHeavyEnd = step.End
	}
}

// HeavyDuring reports whether the engine prefilled, or was slow, during another engine's step.
func (g *Engine) HeavyDuring(other *Step) bool {
	return g.LastHeavyEnd > other.Start || slices.ContainsFunc(g.Open, func(s *Step) bool {
		return s.Shape.PrefillRequests > 0 && s.Began() < other.End
	})
}

// Learn moves the baseline on. A step that a suspect explains says nothing of the engine.
func (g *Engine) Learn(step *Step) {
	switch {
	case !step.Verdict.Slow:
		g.Baseline.Learn(step.Shape.whole(), step.Shape.PrefillRequests == 0, float64(step.End-step.Start), g.stagesOf(step))
	case step.Verdict.Suspect.Serial == 0:
		g.Baseline.Doubt(step.Shape.whole())
	}
}

// NextIsSlow reports whether the step after the one just settled has ended, and is slow too.
func (g *Engine) NextIsSlow() bool {
	if len(g.Open) == 0 {
		return false
	}
	next := g.Open[0]
	expected, ok := g.Baseline.Expect(next.Shape.whole())
	return ok && float64(max(g.finished(next), next.Sampled)-max(next.HandOver, g.LastEnd)) > expected.SlowAbove
}

// stagesOf splits a step's time by the stages of one worker. Scheduling counts
// only where the model waits for it.
func (g *Engine) stagesOf(step *Step) (stages baseline.Stages) {
	if !step.Overlapped {
		stages[stageSchedule] = float64(step.ScheduleEnd - step.ScheduleStart)
	}
	run := g.output(step)
	if run == nil && len(step.Runs) > 0 {
		run = &step.Runs[0]
	}
	if run == nil || run.ForwardEnd == 0 {
		return stages
	}
	within := func(at int64) int64 { return min(max(at, step.Start), step.End) }
	stages[stagePrepare] = float64(within(run.ForwardStart) - step.Start)
	stages[stageForward] = float64(within(run.ForwardEnd) - within(run.ForwardStart))
	for _, stage := range step.Stages {
		if stage.Role == event.Sample && stage.Worker == run.Worker {
			stages[stageSample] += float64(within(stage.End) - within(stage.Start))
		}
	}
	stages[stageOther] = float64(step.End-within(run.ForwardEnd)) - stages[stageSample]
	return stages
}

// findSlowStage names what accounts for at least a third of the overrun.
func (g *Engine) findSlowStage(step *Step, stages, usual baseline.Stages) {
	v := &step.Verdict
	overrun := float64(v.Excess + v.ScheduleExcess)
	if pid, behind := g.straggler(step); float64(behind) >= overrun/2 {
		v.SlowStage, v.SlowWorker = "rank", pid
		return
	}
	most := overrun / 3
	for i, stage := range stages {
		if growth := stage - usual[i]; growth >= most {
			v.SlowStage, most = stageNames[i], growth
		}
	}
}

// straggler returns the worker that began or ended its forward pass furthest
// behind all the others. Ranks wait for each other inside the pass, so it often
// shows only in a late start.
func (g *Engine) straggler(step *Step) (pid, behind int64) {
	runs := slices.DeleteFunc(slices.Clone(step.Runs), func(run Run) bool { return run.ForwardEnd == 0 })
	if len(runs) < 2 {
		return 0, 0
	}
	for _, moment := range []func(Run) int64{func(r Run) int64 { return r.ForwardStart }, func(r Run) int64 { return r.ForwardEnd }} {
		slices.SortStableFunc(runs, func(a, b Run) int { return int(moment(b) - moment(a)) })
		if lag := moment(runs[0]) - moment(runs[1]); lag > behind {
			pid, behind = runs[0].Worker.PID, lag
		}
	}
	return pid, behind
}
