package requests

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// shortWait lets the last output's row follow the response.
	shortWait = int64(200 * time.Millisecond)
	// partnerWait is how long the engine's end and the front end's wait for each other.
	partnerWait = int64(time.Second)
	// catchUpWait replaces it while the counts show that one side is behind.
	catchUpWait = int64(30 * time.Second)
)

type closing struct {
	Deadline int64
	Serial   uint64
}

func (c closing) compare(other closing) int {
	return cmp.Or(cmp.Compare(c.Deadline, other.Deadline), cmp.Compare(c.Serial, other.Serial))
}

func (t *Tracker) armEnded(r *Request, now int64) {
	if r.Released != 0 && r.Responded != 0 {
		t.arm(r, now+shortWait)
	} else {
		t.arm(r, now+partnerWait)
	}
}

// arm leaves an earlier entry in place: it no longer matches the request's deadline.
func (t *Tracker) arm(r *Request, deadline int64) {
	r.Deadline = deadline
	entry := closing{deadline, r.Serial}
	at, _ := slices.BinarySearchFunc(t.Closing, entry, closing.compare)
	t.Closing = slices.Insert(t.Closing, at, entry)
}

// Deadline returns when CloseNext is due, or event.EndOfTime.
func (t *Tracker) Deadline() int64 {
	if len(t.Closing) == 0 {
		return event.EndOfTime
	}
	return t.Closing[0].Deadline
}

// CloseNext closes the request whose deadline is next, unless more of it is to come.
func (t *Tracker) CloseNext() {
	entry := t.Closing[0]
	t.Closing = t.Closing[1:]
	r := t.Open[entry.Serial]
	if r == nil || r.Deadline != entry.Deadline {
		return
	}
	behind := t.frontEndBehind(r) || r.engineBehind() || r.awaitsResponse()
	// Whether a slowness left with it shows in the next step.
	onTrial := t.suspected(r) && entry.Deadline < r.Seen+partnerWait
	// Once it has been answered, a step of its that is still open has lost its result.
	behind = behind || r.inFlight()
	if (r.inFlight() && r.Responded == 0) || onTrial || (behind && entry.Deadline < r.Seen+catchUpWait) {
		t.arm(r, entry.Deadline+shortWait)
		return
	}
	t.close(r)
}

// frontEndBehind reports whether the front end has yet to record the last output
// of a request that the engine has freed. Its response may then be missing too.
func (t *Tracker) frontEndBehind(r *Request) bool {
	if r.Released == 0 || r.Responded != 0 || r.Final || t.LastOutput == 0 {
		return false
	}
	if r.Progress.Overlapped {
		// Up to two surplus steps deliver nothing.
		return r.Progress.Deliveries < r.Progress.Yields-2 || t.LastOutput < r.Released
	}
	return r.Progress.Deliveries < r.Progress.Yields
}

// awaitsResponse reports whether the engine's word on a request's end means that
// the front end answers it, and that answer has not been seen.
func (r *Request) awaitsResponse() bool {
	return (r.Outcome == semconv.Completed || r.Outcome == semconv.Stopped) && r.Arrival != 0 && r.Responded == 0
}

// engineBehind reports whether the front end got output from steps that were not seen.
func (r *Request) engineBehind() bool {
	return r.Responded != 0 && r.Released == 0 && r.Side != semconv.Dispatch && (r.Steps == 0 || r.Progress.Deliveries > r.Progress.Yields)
}

// outranSteps reports whether a request's end shows steps after the last one recorded.
func (r *Request) outranSteps() bool {
	if r.Tokens != event.Unknown && max(r.MinTokens, r.ReportedTokens) > r.Tokens+r.ExtraTokens+1 {
		return true
	}
	// The front end has told how it ended, or counted more output, and the engine's end is missing.
	if r.Released == 0 && (r.Outcome != "" || (r.Tokens != event.Unknown && r.ReportedTokens > r.Tokens+r.ExtraTokens)) {
		return true
	}
	// An engine ends a request right after its last step, unless it was waiting again.
	endedAt := min(cmp.Or(r.Released, r.Responded), cmp.Or(r.Responded, r.Released))
	running := r.LastWork != 0 && r.Outcome == "" && (r.Progress.PreemptedAt == 0 || r.Responded != 0 || r.Final)
	return running && endedAt-r.LastWork >= steps.ShortestHole
}

func (t *Tracker) close(r *Request) {
	unseenWork := r.Responded != 0 && r.Steps == 0 && r.Side != semconv.Dispatch && r.Outcome == ""
	// On a decode instance the first output only says that its KV cache has come.
	unseenWork = unseenWork || (r.Steps == 0 && r.Progress.EarlyDeliveries > 1)
	if unseenWork {
		t.unseen++
	}
	if r.engineBehind() || unseenWork {
		r.missTail()
	}
	if t.HiddenPreemptions {
		r.missSteps()
	}
	frontEndBehind := t.frontEndBehind(r)
	r.foldRest(t.LastOutput != 0 && t.LastLoss < r.Began && !frontEndBehind)
	if r.outranSteps() {
		r.missTail()
	}
	noArrival := r.Arrival == 0 && r.Side != semconv.Dispatch && (r.ExpectsArrival || r.MayBeProbe || t.SeenArrival)
	r.Gaps.Response = r.awaitsResponse() || (r.Outcome != "" && !r.ended())
	r.Gaps.Partial = r.Gaps.Partial || noArrival || frontEndBehind || r.Gaps.Response
	if queued := r.Steps == 0 || r.Progress.PreemptedAt != 0; queued && !r.ended() && !r.Gaps.Tail {
		r.Seen = max(r.Seen, t.waitedUntil(r))
	}
	if at := r.Progress.PreemptedAt; at != 0 {
		r.addPreemption(at, max(at, r.Seen))
		if !r.ended() { // Otherwise this lies in its egress.
			r.Account.Preempted += max(r.Seen-max(at, r.LastWork), 0)
		}
	}
	r.Outcome = t.outcome(r, frontEndBehind)
	delete(t.Open, r.Serial)
	t.remove(r)
	t.watcher.Closed(r)
	// A health probe asks for one token, and no front end knows of it.
	if probe := r.MayBeProbe && r.Responded == 0 && r.Progress.Deliveries <= 1 && r.Steps <= 2; !probe {
		t.emit(r)
	}
}

func (t *Tracker) outcome(r *Request, frontEndBehind bool) string {
	switch {
	case r.Outcome == semconv.Aborted && r.Responded != 0:
		return semconv.Stopped // The front end ended it, and answered the client.
	case r.Outcome != "":
		return r.Outcome
	case r.Responded != 0 || r.Final:
		return semconv.Completed
	case r.Released == 0:
		return semconv.Unfinished
	case r.Gaps.Tail || frontEndBehind || t.LastLoss >= r.Released || (t.LastOutput == 0 && r.Progress.Yields > 0):
		return "" // A response would not have been seen.
	}
	return semconv.Stopped
}

// Expire closes as unfinished the requests of which nothing has been heard since
// a time. One that waits is spared while its engine has had a backlog since.
func (t *Tracker) Expire(before int64) {
	t.closeWhere(func(r *Request) bool {
		waits := t.waitedUntil(r) >= before
		return r.Seen < before && r.Deadline == 0 && !r.inFlight() && (!waits || (r.Gaps.Tail && r.Steps > 0))
	})
	t.closeArrivals(before)
	maps.DeleteFunc(t.Families, func(_ string, c *call) bool { return c.Began < before })
}

// Evict closes the oldest requests until at most keep are open, and returns how many it closed.
func (t *Tracker) Evict(keep int) int {
	began := make([]int64, 0, t.Count())
	for _, r := range t.Open {
		began = append(began, r.Began)
	}
	for _, waiting := range t.Arrivals {
		for _, c := range waiting {
			began = append(began, c.Began)
		}
	}
	slices.Sort(began)
	cutoff := began[len(began)-keep-1]
	t.closeWhere(func(r *Request) bool { return r.Began <= cutoff })
	t.closeArrivals(cutoff + 1)
	return len(began) - t.Count()
}

// CloseAll closes every request, as the recording has ended.
func (t *Tracker) CloseAll() {
	t.closeWhere(func(*Request) bool { return true })
	t.closeArrivals(event.EndOfTime)
	t.Closing = nil
}

func (t *Tracker) closeWhere(due func(*Request) bool) {
	for _, serial := range slices.Sorted(maps.Keys(t.Open)) {
		if r := t.Open[serial]; due(r) {
			t.close(r)
		}
	}
}

func (t *Tracker) closeArrivals(before int64) {
	for _, id := range slices.Sorted(maps.Keys(t.Arrivals)) {
		for len(t.Arrivals[id]) > 0 && t.Arrivals[id][0].Began < before {
			c := t.takeArrival(id, 0)
			t.close(t.create(id, c, c.Host, event.Unknown))
		}
	}
}
