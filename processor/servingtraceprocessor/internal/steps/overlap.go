package steps

import (
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
)

const (
	// A step's end is in doubt if it took this share longer than usual, and more than clockSlack.
	doubtfulOverrun = 0.25
	clockSlack      = int64(time.Millisecond)
	// Collecting a result that is ready takes time too. Up to one part in so many of the launch, it shows no wait.
	collectionShare = 10
)

// Overlap says how a settled step's times are bound up with those of its neighbors. Times are nanoseconds.
//
// An engine that schedules ahead, and runs the model in its own thread, launches step N+1 in full before it
// collects the result of step N. A long launch then makes N look long and N+1 short. From the results'
// times alone, that cannot be told from a slow N. So where N overran while a larger prefill was launched,
// the boundary between the two is uncertain, and the overrun is taken to be that prefill's launch.
//
// A source pins this down with measure.LaunchTime on each step's Scheduled or Executed: how long the
// launch held the scheduler's thread, which is zero with worker processes. A result that came after the
// next launch was over was waited for, so its time is exact, and the step can be slow. Only a result that came
// right at the end of that launch stays uncertain, whether or not the next step prefills.
type Overlap struct {
	// Uncertain is whether the recording cannot pin down the start or the end of execute_model.
	Uncertain bool
	// NextLaunch is the part of execute_model that is taken to be the launch of Next.
	NextLaunch int64
	Next       *Step
	// OwnLaunch is the NextLaunch of the step before.
	OwnLaunch int64
	// Pipelined is whether the workers begin on a step while they still work on earlier ones.
	Pipelined bool
}

// findOverlap is given a step that has just got its times, and the end of the step before it.
func (s *Scheduler) findOverlap(step *Step, previousEnd int64) {
	// Other sources end a step by the workers' own rows.
	if s.Process.Traits.StepEnd != event.EndsWithCall && !s.collects() {
		return
	}
	// Scheduling ahead keeps two steps in flight. Only a pipeline keeps more, and it has worker processes.
	if len(s.open) > 0 && s.open[0].HandOver != 0 && s.open[0].HandOver < previousEnd {
		s.Pipelined = true
	}
	o := &step.Overlap
	o.Pipelined = s.Pipelined
	if step.Overlapped {
		o.Uncertain, o.OwnLaunch = s.LastEndUncertain, s.LastOverrun
	}
	s.LastEndUncertain, s.LastOverrun = false, 0
	if s.Pipelined || len(s.open) == 0 || !launchMayHideEnd(s.open[0], step) {
		return
	}
	next := s.open[0]
	if usual, known := s.usualDuration(step); known {
		overrun := min(step.End-step.Start-usual, step.End-next.HandOver)
		if overrun <= max(int64(doubtfulOverrun*float64(usual)), clockSlack) {
			return
		}
		o.NextLaunch, o.Next = overrun, next
	}
	o.Uncertain = true
	s.LastEndUncertain, s.LastOverrun = true, o.NextLaunch
}

// launchMayHideEnd reports whether the scheduler may have been busy launching next when a step's result was ready.
func launchMayHideEnd(next, step *Step) bool {
	if next.HandOver == 0 || next.HandOver >= step.End {
		return false
	}
	if seconds, recorded := next.Measured.Get(measure.LaunchTime); recorded {
		launch := int64(seconds * 1e9)
		return launch > 0 && next.HandOver+launch+max(clockSlack, launch/collectionShare) >= step.End
	}
	// One token for each member launches like a decode step.
	return next.Shape.PrefillTokens > max(step.Shape.PrefillTokens, next.Shape.PrefillRequests)
}

// usualDuration makes do with a few like steps while the baseline is too young to call any slow.
func (s *Scheduler) usualDuration(step *Step) (usual int64, known bool) {
	shape := step.Shape
	if !shape.comparable() {
		return 0, false
	}
	if expected, ok := s.baseline.Expect(shape.sizes()); ok {
		return int64(expected.Duration), true
	}
	if shape.PrefillRequests > 0 {
		return 0, false
	}
	estimate, known := s.baseline.LikeDecoding(shape.sizes(), similarShape)
	return int64(estimate), known
}
