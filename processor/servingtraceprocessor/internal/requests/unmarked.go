package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file is for a source with event.Traits.UnmarkedEnds. A request has ended if the engine says so, or if the
// steps go on without it. Its response is its last answer, unless that came before its last step.

// Answer notes a response that may be a request's last, and returns that request or nil.
func (t *Tracker) Answer(e *event.Event) *Request {
	t.LastOutput, t.SeenResponse = e.End, true
	r := t.withID(e.Name)
	if r == nil {
		c := t.claim(e.Name, true)
		if c == nil {
			return nil
		}
		r = t.create(e.Name, c, c.Host)
		t.index(r)
	}
	r.traits = e.Process.Traits
	p := &r.progress
	// Only a stream shows when the front end had the first token.
	isFirst := p.Deliveries == 0 && r.Arrival != 0 && r.Steps > 0 && !r.Missed.Steps
	switch {
	case !isFirst || e.Count(measure.Streamed) != 1:
	case r.Missed.Answer:
		r.Missed.FirstOutput = true
	default:
		r.FirstOutput = e.End
	}
	p.Deliveries++
	r.LastAnswer, r.Missed.Answer = e.End, false
	r.see(e.End)
	if r.ended() || r.Steps == 0 {
		t.closeAt(r, e.End+partnerWait)
	}
	return r
}

func (t *Tracker) noteLostAnswer(at int64) {
	for _, r := range t.upToDate() {
		if r.Steps > 0 && (!r.ended() || at < r.LastSeen+partnerWait) {
			t.changing(r).Missed.Answer = true
		}
	}
}

// MissStep is told of the result of a step that was not recorded.
func (t *Tracker) MissStep(e *event.Event) {
	for m := range e.Members.All() {
		if r := t.withMemberID(m.ID); r != nil {
			r.missSteps()
		}
	}
}

// markSilence is told of the first step after a silence, and reports whether requests were running during it.
// No count can prove that it was a stall, so it counts as a gap for them and for those that waited.
func (t *Tracker) markSilence(e *event.Event, scheduler int) (running bool) {
	runs := func(r *Request) bool { return r.Scheduler == scheduler && r.Steps > 0 && !r.ended() }
	for _, r := range t.upToDate() {
		running = running || (runs(r) && !r.Missed.LastSteps)
	}
	if !running {
		return false
	}
	for _, r := range t.upToDate() {
		if waited := r.Steps == 0 && e.Process.Traits.MayHavePaused(e.End-r.Queued); waited || runs(r) {
			t.changing(r).missLastSteps()
		}
	}
	return true
}

// ReleaseAbsent ends the running requests that a settled step shows to be over.
// idle is whether no step follows at once.
func (t *Tracker) ReleaseAbsent(step *steps.Step, scheduler int, idle bool) {
	t.LastResult = max(t.LastResult, step.End)
	decodes := step.Shape.PrefillRequests < step.Shape.Requests
	for _, serial := range t.blame[scheduler].running {
		r := t.open[serial]
		if r == nil || r.ended() || r.progress.PreemptedAt != 0 || r.inFlight() {
			continue
		}
		p, last := &t.changing(r).progress, r.lastEntry()
		absent := last.Step != step.Ref
		if absent {
			p.SatOut = p.SatOut || (!decodes && step.Began() < last.End)
		} else {
			p.SatOut = false
			p.EndIsMarked = step.Shape.PrefillRequests == 0 && !step.OnlyCalls && !step.Overlapped
		}
		if (idle || (absent && decodes)) && last.End != 0 && !r.Missed.LastSteps {
			t.release(r, last.End)
		}
	}
}

// release ends a request until a step lists it again, as happens where steps take turns in a pipeline.
func (t *Tracker) release(r *Request, at int64) {
	r.Released = at
	t.closeAt(r, max(at, r.LastSeen)+partnerWait)
}

// lastTokenEntry returns the index in recent of the step that ended a request, or -1 if it was not recorded.
func (r *Request) lastTokenEntry() int {
	if r.Final {
		// The engine ends a request while it works through the step's result.
		return slices.IndexFunc(r.recent, func(e stepEntry) bool { return e.Start < r.Released && r.Released <= e.End })
	}
	last := len(r.recent) - 1
	// Where the queue is not recorded, a request that has left the steps may be back in it.
	if last < 0 || r.Queued == 0 || r.Missed.LastSteps || r.recent[last].End == 0 {
		return -1
	}
	final := &r.recent[last]
	scheduledAhead := last > 0 && !final.Prefill && final.Began < r.recent[last-1].End
	// Had that step not been surplus, the next that decodes would have listed the request, unless a prefill came between.
	switch {
	case scheduledAhead && (!r.progress.SatOut || !r.answeredAfter(final)):
		return last - 1
	case r.progress.EndIsMarked:
		return -1
	}
	return last
}

// answeredAfter reports whether its last answer can hold a step's output, which leaves just before the step's end.
func (r *Request) answeredAfter(entry *stepEntry) bool {
	return r.LastAnswer > entry.End-(entry.End-entry.Start)/4
}

// answeredLast reports whether the front end has answered since the start of the step that ended a request.
func (r *Request) answeredLast() bool {
	at := r.lastTokenEntry()
	return at >= 0 && r.LastAnswer >= r.recent[at].Start
}

// markEnd gives a closing request the end that other sources record, and takes its surplus steps away.
func (t *Tracker) markEnd(r *Request) {
	at := r.lastTokenEntry()
	switch {
	case r.Steps == 0:
		t.markEndWithoutSteps(r)
		return
	case !r.ended():
		return
	case at < 0 && r.Final:
		r.missLastSteps()
		return
	case at < 0:
		r.Released = 0
		r.missLastSteps()
		return
	}
	answered, goesByAnswer := r.answeredLast(), !r.Final && r.progress.SatOut
	r.recent = r.recent[:at+1]
	last := r.lastEntry()
	r.Released, r.Final = last.End, true
	if r.Outcome != "" {
		return
	}
	r.confirmLastChunk()
	seenAtFrontEnd := r.Arrival != 0 || r.MadeByFrontEnd
	switch {
	case answered && (!r.Missed.Answer || r.answeredAfter(last)):
		r.Responded = max(r.LastAnswer, last.End)
	case seenAtFrontEnd && !r.Missed.Answer && t.LastOutput > last.End:
		r.Outcome = semconv.Aborted // The front end answered others, so this one's client had gone.
	default:
		r.Released = max(r.LastAnswer, last.End)
		r.Missed.Anything, r.Missed.LastSteps = true, r.Missed.LastSteps || goesByAnswer
		r.Missed.FirstOutput = r.Missed.FirstOutput || (r.Missed.Answer && r.progress.Deliveries == 0)
	}
}

// markEndWithoutSteps takes one answer for an abort in the queue, if the steps of that time were recorded.
func (t *Tracker) markEndWithoutSteps(r *Request) {
	switch {
	case r.LastAnswer == 0:
	case r.Queued != 0 && r.progress.Deliveries == 1 && !r.Missed.LastSteps && t.LastResult > r.LastAnswer:
		r.Released, r.Final, r.Outcome = r.LastAnswer, true, semconv.Aborted
	default:
		*t.env.UnseenWork++
		r.missLastSteps()
	}
}
