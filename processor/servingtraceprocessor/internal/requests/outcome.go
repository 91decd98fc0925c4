package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// close finishes a request's totals, says what the recording missed of it, and lets it go.
func (t *Tracker) close(r *Request) {
	if r.traits.UnmarkedEnds {
		t.markEnd(r)
	}
	r.countCachedTokens()
	if r.showsUnseenWork() {
		*t.env.UnseenWork++
		r.missLastSteps()
	}
	if r.engineBehind() {
		r.missLastSteps()
	}
	if t.UnrecordedPreemptions {
		r.missSteps()
		r.Missed.Waits = true
	}
	frontEndBehind := t.frontEndBehind(r)
	r.addLastSteps(t.LastOutput != 0 && t.LastOutputLoss < r.Began && !frontEndBehind)
	if r.ranOnUnseen() {
		r.missLastSteps()
	}
	r.Missed.FirstOutput = r.FirstOutput == 0 && (r.Missed.FirstOutput || t.mayHaveLostOutputOf(r))
	r.Missed.Response = r.awaitsResponse() || (r.Outcome != "" && !r.ended())
	if t.lacksArrival(r) || frontEndBehind || r.Missed.Response {
		r.Missed.Anything = true
	}
	if r.Steps > 0 && r.LastWork == 0 {
		r.Missed.Waits, r.Missed.WaitsOfOthers = true, true // None of its steps has a result.
	}
	if r.Missed.LastSteps && r.Responded != 0 {
		r.Missed.WaitsOfOthers = true // It is over, and kept others waiting in steps that were not seen.
	}
	if r.Queued == 0 && r.Side != semconv.Dispatch && !t.SeenQueueing && len(t.blame) > 0 {
		r.Missed.Anything = true // The engine may have run it under another id.
	}
	if r.Queued == 0 && r.Steps == 0 && t.LastGap >= r.Began {
		r.missLastSteps() // Its queueing, and all that followed, may be among what was lost.
	}
	t.endWait(r)
	t.leaveQueue(r)
	r.Outcome = t.outcome(r, frontEndBehind)

	delete(t.open, r.Serial)
	if t.byID[r.ID] == r {
		delete(t.byID, r.ID)
	}
	t.env.Watcher.Closed(r)
	if !r.isProbe() {
		t.env.Emit(r)
	}
}

// showsUnseenWork reports whether the front end got output of a request that took no recorded step.
func (r *Request) showsUnseenWork() bool {
	if r.Steps > 0 {
		return false
	}
	if r.Ready != 0 && r.ReportedTokens == 1 {
		return false // Its only token came with its KV cache.
	}
	answered := r.Responded != 0 && r.Side != semconv.Dispatch && r.Outcome == ""
	// On a decode instance the first output only says that its KV cache has come.
	return answered || r.ReportedTokens > 0 || r.progress.EarlyDeliveries > 1
}

// engineBehind reports whether the front end has finished a request whose last steps have not been seen.
func (r *Request) engineBehind() bool {
	if r.Responded == 0 || r.Released != 0 || r.Side == semconv.Dispatch {
		return false
	}
	return r.Steps == 0 || r.progress.Deliveries > r.progress.Yields
}

// frontEndBehind reports whether the front end has yet to record the last output
// of a request that the engine has freed. Its response may then be missing too.
func (t *Tracker) frontEndBehind(r *Request) bool {
	if r.Released == 0 || r.Responded != 0 || r.Final || t.LastOutput == 0 {
		return false
	}
	if r.progress.Overlapped {
		// Up to two surplus steps deliver nothing.
		return r.progress.Deliveries < r.progress.Yields-2 || t.LastOutput < r.Released
	}
	return r.progress.Deliveries < r.progress.Yields
}

// awaitsResponse reports whether the engine's word on a request's end means that
// the front end answers it, and that answer has not been seen.
func (r *Request) awaitsResponse() bool {
	getsAnswer := r.Outcome == semconv.Completed || r.Outcome == semconv.Stopped
	return getsAnswer && r.Arrival != 0 && !r.NoFrontEnd && r.Responded == 0
}

// ranOnUnseen reports whether a request's end shows steps after the last one recorded.
func (r *Request) ranOnUnseen() bool {
	if r.traits.UnmarkedEnds {
		return false // markEnd has found that out.
	}
	counted, most := r.Tokens != event.Unknown, r.Tokens+r.ExtraTokens
	if counted && r.tokensBySource() > most+1 {
		return true
	}
	// The front end has told how it ended, or counted more output, and the engine's end is missing.
	if r.Released == 0 && (r.Outcome != "" || (counted && r.ReportedTokens > most)) {
		return true
	}
	if r.Released == 0 && r.ranPastResponse() {
		return true
	}
	if counted && !r.progress.Drafted && r.tokensBySource() == r.Tokens {
		return false // Its recorded steps gave all of its output, however late that was handed out.
	}
	// Otherwise time must tell. An engine ends a request right after its last step, unless it was waiting again.
	endedWhileWaiting := r.progress.PreemptedAt != 0 && r.Responded == 0 && !r.Final
	if r.LastWork == 0 || r.Outcome != "" || endedWhileWaiting {
		return false
	}
	firstEnd := min(cmp.Or(r.Released, r.Responded), cmp.Or(r.Responded, r.Released))
	return r.traits.MayHavePaused(firstEnd - r.LastWork)
}

// ranPastResponse reports whether its steps gave more tokens than the front end counted.
func (r *Request) ranPastResponse() bool {
	return r.ReportedTokens != event.Unknown && r.Tokens > r.ReportedTokens
}

// awaitsAnyResponse reports whether a request's lack of a response says nothing yet, as none has been recorded.
func (t *Tracker) awaitsAnyResponse(r *Request) bool {
	return !t.SeenResponse && r.Released != 0 && t.LastOutput != 0
}

func (t *Tracker) lacksArrival(r *Request) bool {
	expected := r.ExpectsArrival || r.MayBeProbe || t.SeenArrival
	return expected && r.Arrival == 0 && !r.MadeByFrontEnd && r.Side != semconv.Dispatch
}

// endWait accounts for the last stretch of a request that closes while it is in the queue.
func (t *Tracker) endWait(r *Request) {
	if r.waiting() && !r.ended() && !r.Missed.LastSteps {
		r.see(t.waitedUntil(r))
	}
	if at := r.progress.PreemptedAt; at != 0 {
		r.addPreemption(at, max(at, r.LastSeen))
		if !r.ended() { // Otherwise this lies in its egress.
			r.account.Preempted += max(r.LastSeen-max(at, r.LastWork), 0)
		}
	}
}

func (t *Tracker) outcome(r *Request, frontEndBehind bool) string {
	mayBeAnswered := !t.SeenResponse && r.progress.Yields > 0
	switch {
	case r.Outcome == semconv.Aborted && r.Responded != 0:
		return semconv.Stopped // The front end ended it, and answered the client.
	case r.Outcome == semconv.Aborted && mayBeAnswered && r.traits.StepEnd == event.EndsOnWorkers:
		return "" // Only the front end can tell an abort from a stop string.
	case r.Outcome == semconv.Aborted && r.Released != 0 && t.LastOutputLoss >= r.Released && r.traits.StepEnd == event.EndsOnWorkers:
		return "" // The row that was lost may be that answer.
	case r.Outcome != "":
		return r.Outcome
	case r.traits.UnmarkedEnds && r.Released != 0 && r.Responded == 0:
		return "" // Its response would not have been seen.
	case r.Released == 0 && r.Responded != 0 && r.Missed.LastSteps && r.ranPastResponse():
		return "" // The front end may have stopped it.
	case r.Released == 0 && r.Responded != 0 && r.lacksOutput():
		return "" // The row that tells an abort is missing.
	case r.Responded != 0 || r.Final:
		return semconv.Completed
	case r.Released == 0:
		return semconv.Unfinished
	case r.Missed.LastSteps, frontEndBehind, mayBeAnswered, t.LastOutputLoss >= r.Released:
		return "" // A response would not have been seen.
	}
	return semconv.Stopped
}

// isProbe reports whether it is a health probe, which asks for one token and of which no front end knows.
func (r *Request) isProbe() bool {
	return r.MayBeProbe && r.Responded == 0 && r.progress.Deliveries <= 1 && r.Steps <= 2
}
