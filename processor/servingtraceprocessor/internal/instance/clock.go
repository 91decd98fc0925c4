package instance

import (
	"cmp"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// sweepInterval is how often requests are checked for their timeout. Sweeps fall
// on its multiples, so they do not depend on when the batches came.
const sweepInterval = int64(5 * time.Second)

// advance does what falls due up to a time, in the order of its deadlines.
func (in *Instance) advance(until int64) (done bool) {
	for !in.outputFull() {
		next, settling := in.nextToSettle()
		closing := in.requests.Deadline()
		sweeping := cmp.Or(in.nextSweep, event.EndOfTime)
		switch first := min(settling, closing, sweeping, in.ranks.Deadline()); {
		case first > until || first == event.EndOfTime:
			return true
		case first == settling:
			in.settle(next)
		case first == closing:
			in.requests.CloseNext()
		case first == sweeping:
			in.sweep()
		default:
			in.ranks.Sweep()
		}
	}
	return false
}

// nextToSettle returns the scheduler whose oldest step is due first, and when.
func (in *Instance) nextToSettle() (next *scheduler, due int64) {
	due = event.EndOfTime
	for _, s := range in.schedulers.all {
		if deadline := s.Deadline(int64(in.env.RequestTimeout)); deadline < due {
			next, due = s, deadline
		}
	}
	return next, due
}

func (in *Instance) settle(s *scheduler) {
	step := s.changing().Settle()
	in.requests.Settle(step, s.ID, func() bool {
		// Data-parallel ranks can wait for each other.
		waitedForOther := slices.ContainsFunc(in.schedulers.all, func(other *scheduler) bool {
			return other != s && other.HeavyDuring(step)
		})
		return s.NextIsSlow() && !waitedForOther
	})
	if step.HasResult() {
		if s.Process.Traits.UnmarkedEnds {
			in.requests.ReleaseAbsent(step, s.ID, s.IdlesAfter(step))
		}
		// A step that no other follows settles only after a wait, in which its requests' ends are seen.
		step.ThenIdle = !s.HasOpenSteps() && !in.requests.HasWorkFor(s.ID, s.Process.PID)
		in.env.Totals.Steps[s.Lack(step)]++
		in.measureRanks(step, s.Process.Host)
		in.output.Step(step, &s.Process)
	} else {
		in.env.Tally.CutSteps++
	}
	s.Finish(step)
}

func (in *Instance) planSweep(now int64) {
	if in.nextSweep == 0 {
		in.nextSweep = (now/sweepInterval + 1) * sweepInterval
	}
}

func (in *Instance) sweep() {
	// When everything is silent, the clock may have stepped forward, and the requests go on.
	in.cutOff.expiring = in.clock < in.nextSweep-int64(in.env.RequestTimeout)/2
	defer func() { in.cutOff.expiring = false }()
	if !in.requests.Expire(in.nextSweep-int64(in.env.RequestTimeout), in.outputFull) {
		return // The same sweep goes on when there is room.
	}
	in.nextSweep += sweepInterval
	if in.requests.Count() == 0 {
		in.nextSweep = 0
	}
}
