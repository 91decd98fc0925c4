package records

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// SchedulerFor returns the scheduler that a request names, or nil. A request may lack the rank or the
// process, and then gets the only scheduler that fits.
func (rec *Recording) SchedulerFor(id SchedulerID) (found *Scheduler) {
	if len(rec.Schedulers) == 1 && id.PID == 0 {
		return rec.Schedulers[0]
	}
	fitting := 0
	for _, s := range rec.Schedulers {
		if s.SchedulerID == id {
			return s
		}
		if s.Host == id.Host && (s.PID == id.PID || id.PID == 0) && (id.Rank == "" || s.Rank == "") {
			found, fitting = s, fitting+1
		}
	}
	if fitting > 1 {
		return nil
	}
	return found
}

// nameSuspects gives slow steps the suspect that was proved only after their spans had gone out, by its leaving.
func (rec *Recording) nameSuspects() {
	for _, r := range rec.Requests {
		left := r.Get(measure.SlowedSteps).Or(0)
		if left == 0 {
			continue
		}
		scheduler := rec.SchedulerFor(r.Scheduler)
		if scheduler == nil {
			continue
		}
		lastStepEnd := r.End - int64(math.Round(float64(r.TimeIn(semconv.Egress).Or(0))*1e6))
		for _, step := range slices.Backward(StepsBetween(scheduler.Steps, r.Start, lastStepEnd)) {
			if step.Slow && left > 0 && (step.Suspect == "" || step.Suspect == r.ID) {
				step.Suspect = r.ID
				left--
			}
		}
	}
}
