// Package overlap decides which recording gives each moment, when two tools recorded the same processes.
//
// The continuous recording is preferred, since the switchable one can stop at any time. The
// switchable one gives the times that the other does not cover, and what it has sent already.
//
// Two recordings of the same kind are never compared. One tool records a process once, so
// they are of different engines that share a host name and a pid.
package overlap

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

const (
	// margin is how much sooner one tool's first record, or later its last, can be when both saw the same work.
	margin = int64(2 * time.Second)
	// jitter is how far apart two tools stamp one event. Where one recording takes over from
	// the other, both skip this long: a lost event shows in the spans, and a doubled one would not.
	jitter = int64(time.Millisecond)
)

// Process names an operating system process. Pids recur, so the times must agree too.
type Process struct {
	Host string
	PID  int64
}

// Recording describes the files that one tool wrote of one start of an engine.
type Recording struct {
	Processes []Process
	// Span runs from its first record to its last.
	Span Range
	// Continuous is whether its tool records for as long as the processes live.
	Continuous bool
	// HasScheduler is whether a continuous recording shows a scheduler. Without one it is of no use alone.
	HasScheduler bool
	// CompleteFrom is the time before which parts of a continuous recording were deleted, or zero.
	CompleteFrom int64
	// SentThrough is the time of the last record that was sent or is on its way, or zero.
	SentThrough int64
	// Skip is what Resolve decided before.
	Skip Ranges
}

// Decision is what Resolve says of one recording.
type Decision struct {
	// Others holds the indexes of the recordings that it overlaps. Without any, the decision is void.
	Others []int
	// Skip is the times that those give in its place.
	Skip Ranges
}

// Resolve returns a decision for each recording. It may be asked again as the recordings grow.
func Resolve(recordings []Recording) []Decision {
	decisions := make([]Decision, len(recordings))
	var continuous, switchable []int
	for i := range recordings {
		if recordings[i].Continuous {
			continuous = append(continuous, i)
		} else {
			switchable = append(switchable, i)
			// The other recording may have sent these times, and have been deleted since.
			decisions[i].Skip = recordings[i].Skip
		}
	}
	for _, c := range continuous {
		for _, s := range switchable {
			if !overlaps(&recordings[c], &recordings[s]) {
				continue
			}
			decisions[c].Others = append(decisions[c].Others, s)
			decisions[s].Others = append(decisions[s].Others, c)
			decisions[s].Skip = takeOver(&recordings[c], &recordings[s], decisions[s].Skip)
		}
	}
	for _, c := range continuous {
		for _, s := range decisions[c].Others {
			for _, given := range givenBy(&recordings[s], decisions[s].Skip, recordings[c].Span) {
				decisions[c].Skip = decisions[c].Skip.With(given)
			}
		}
	}
	return decisions
}

func overlaps(a, b *Recording) bool {
	if a.Span.IsEmpty() || !b.Span.Meets(Range{a.Span.From - margin, a.Span.To + margin}) {
		return false
	}
	return slices.ContainsFunc(a.Processes, func(p Process) bool { return slices.Contains(b.Processes, p) })
}

// takeOver returns what a switchable recording skips once a continuous one is given all that it can still give.
func takeOver(continuous, switchable *Recording, skip Ranges) Ranges {
	taken := coveredRange(continuous.Span, switchable.Span)
	if continuous.CompleteFrom != 0 {
		taken.From = continuous.CompleteFrom - jitter
	} else {
		// It began with its processes, so whatever the other has just before is the same work.
		taken.From = continuous.Span.From - margin
	}
	// An earlier takeover goes on unless the switchable recording has been sent past it.
	ongoing := slices.IndexFunc(skip, func(r Range) bool {
		return r.Meets(taken) && switchable.SentThrough <= r.To && r.To <= continuous.Span.To+margin
	})
	switch {
	case ongoing >= 0:
		// Its end moves with the recording's, also back by the margin once it is clear that the recording stopped.
		taken = Range{skip[ongoing].From, max(taken.To, switchable.SentThrough)}
		return slices.Concat(skip[:ongoing], skip[ongoing+1:]).With(taken)
	case continuous.HasScheduler:
		taken.From = max(taken.From, switchable.SentThrough+jitter)
		return skip.With(taken)
	}
	return skip
}

// givenBy returns the times of another recording that a switchable one gives: all that it covers and does not skip.
func givenBy(switchable *Recording, skip Ranges, other Range) (given Ranges) {
	rest := coveredRange(switchable.Span, other)
	for _, skipped := range skip {
		given = given.With(Range{rest.From, min(rest.To, skipped.From+jitter-1)})
		rest.From = max(rest.From, skipped.To-jitter+1)
	}
	return given.With(rest)
}

// coveredRange returns the times at which another recording repeats a span. Where the two
// begin or end together that includes the other's few records beyond the span.
func coveredRange(span, other Range) Range {
	covered := Range{span.From - jitter, span.To + jitter}
	if other.From >= span.From-margin {
		covered.From = span.From - margin
	}
	if other.To <= span.To+margin {
		covered.To = span.To + margin
	}
	return covered
}

// TimeOf returns the time that is held against Skip. A step's execution
// goes by its start, so that it comes from the same recording as its scheduling.
func TimeOf(e *event.Event) int64 {
	if e.Kind == event.Executed && e.Start != 0 {
		return e.Start
	}
	return e.End
}
