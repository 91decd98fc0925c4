package steps

import (
	"cmp"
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

// stageTimes splits a step's time by the stages of one worker. Scheduling counts
// only where the model waits for it.
func (s *Scheduler) stageTimes(step *Step) (times baseline.Stages) {
	if !step.Overlapped {
		times[stageSchedule] = float64(step.ScheduleEnd - step.ScheduleStart)
	}
	run := s.outputRun(step)
	if run == nil && len(step.runs) > 0 {
		run = &step.runs[0]
	}
	if run == nil || run.forwardEnd == 0 {
		return times
	}
	within := func(at int64) int64 { return min(max(at, step.Start), step.End) }
	times[stagePrepare] = float64(within(run.forwardStart) - step.Start)
	times[stageForward] = float64(within(run.forwardEnd) - within(run.forwardStart))
	for _, stage := range step.Stages {
		if stage.Role == event.Sample && stage.Worker == run.worker {
			times[stageSample] += float64(within(stage.End) - within(stage.Start))
		}
	}
	times[stageOther] = float64(step.End-within(run.forwardEnd)) - times[stageSample]
	return times
}

// findSlowStage names a rank that accounts for half of the overrun, or else a stage that accounts for a third.
func findSlowStage(step *Step, times, usual baseline.Stages) {
	v := &step.Verdict
	overrun := float64(v.Excess + v.ScheduleExcess)
	if pid, behind := straggler(step); float64(behind) >= overrun/2 {
		v.SlowStage, v.SlowWorker = "rank", pid
		return
	}
	most := overrun / 3
	for i, time := range times {
		if growth := time - usual[i]; growth >= most {
			v.SlowStage, most = stageNames[i], growth
		}
	}
	if v.SlowStage == stageNames[stageOther] && step.Sampled == 0 {
		v.SlowStage = "" // It may have been the sampling, which has no row.
	}
}

// straggler returns the worker that began or ended its forward pass furthest
// behind all the others. Ranks wait for each other inside the pass, so it often
// shows only in a late start.
func straggler(step *Step) (pid, behind int64) {
	runs := slices.DeleteFunc(slices.Clone(step.runs), func(run workerRun) bool { return run.forwardEnd == 0 })
	if len(runs) < 2 {
		return 0, 0
	}
	start := func(run workerRun) int64 { return run.forwardStart }
	end := func(run workerRun) int64 { return run.forwardEnd }
	for _, moment := range []func(workerRun) int64{start, end} {
		slices.SortStableFunc(runs, func(a, b workerRun) int { return cmp.Compare(moment(b), moment(a)) })
		if lag := moment(runs[0]) - moment(runs[1]); lag > behind {
			pid, behind = runs[0].worker.PID, lag
		}
	}
	return pid, behind
}
