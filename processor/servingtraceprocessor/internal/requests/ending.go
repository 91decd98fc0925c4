package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Release notes that the engine freed a request, and returns which of its
// queues lost one. It reports false for a request that it does not know.
func (t *Tracker) Release(e *event.Event) (queue measure.ID, ok bool) {
	r := t.withID(e.Name)
	if r == nil || r.Released != 0 {
		return 0, false
	}
	r.Released = e.End
	t.noteEnd(r, e)
	if r.waiting() {
		return measure.Waiting, true
	}
	return measure.Running, true
}

// End notes the engine's own word that a request is over. It reports false for
// one of which nothing else was recorded.
func (t *Tracker) End(e *event.Event) bool {
	r := t.withID(e.Name)
	if r == nil {
		return false
	}
	if r.Final {
		return true
	}
	r.takeTokenCounts(e)
	if e.Details != nil {
		r.Outcome = cmp.Or(r.Outcome, e.Details.Outcome)
		r.Attributes = append(r.Attributes, e.Details.Attributes...)
	}
	r.Released, r.Final = e.End, true
	t.noteEnd(r, e)
	return true
}

// NoteOutputThread notes that the engine hands out results on a thread.
func (t *Tracker) NoteOutputThread(thread int64) { t.outputThreads[thread] = true }

// ForgetOutputThread is for a thread of a scheduler that has gone.
func (t *Tracker) ForgetOutputThread(thread int64) { delete(t.outputThreads, thread) }

// NoteOutputLoss notes that a row of the front end's output may have been lost.
func (t *Tracker) NoteOutputLoss(e *event.Event) {
	if e.Process.Traits.UnmarkedEnds {
		t.noteLostAnswer(e.End)
	} else {
		t.LastOutputLoss = e.End
	}
}

func (t *Tracker) mayHaveLostOutputOf(r *Request) bool {
	return t.LastOutputLoss >= cmp.Or(r.Scheduled, r.Began)
}

// Deliver notes that the front end got one step's output. For an event about
// one request, it reports whether that request has since been scheduled again.
func (t *Tracker) Deliver(e *event.Event) (scheduledAgain bool) {
	t.LastOutput = e.End
	if e.Thread != 0 {
		t.NoteOutputThread(e.Thread)
	}
	for m := range e.Members.All() {
		if r := t.withMemberID(m.ID); r != nil {
			t.deliver(r, e.End)
		}
	}
	r := t.withID(e.Name)
	if e.Name == "" || r == nil {
		return false
	}
	t.deliver(r, e.End)
	r.Measured.Absorb(measure.OfRequest, e.Values)
	return !r.Missed.Steps && r.progress.Deliveries > 0 && r.progress.Yields > r.progress.Deliveries
}

func (t *Tracker) deliver(r *Request, at int64) {
	p := &r.progress
	if r.Steps == 0 {
		// This is of an earlier request with its id, or tells that its KV cache has come.
		p.EarlyDeliveries++
		return
	}
	if p.Deliveries >= p.Yields {
		if last := r.lastEntry(); last.End != 0 && r.traits.MayHavePaused(at-last.End) {
			r.missSteps() // It is the output of a later step than the last one recorded.
		}
		r.confirmLastChunk()
	}
	if noneLost := !t.mayHaveLostOutputOf(r) && !r.Missed.Steps; p.Deliveries == 0 && noneLost {
		r.FirstOutput = at
	}
	// A prefill instance answers once more, to say that the KV cache is ready.
	if r.Side != semconv.Prefill || p.Deliveries < p.Yields {
		p.Deliveries++
	}
}

// DeliverLast notes a request's last response, which is an abort unless it came
// from one of the engine's own threads.
func (t *Tracker) DeliverLast(e *event.Event) {
	t.LastOutput = e.End
	r := t.withID(e.Name)
	if r == nil || r.Final {
		return
	}
	if t.outputThreads[e.Thread] || (len(t.outputThreads) == 0 && r.Steps > 0) {
		t.deliver(r, e.End)
	} else {
		r.Outcome = semconv.Aborted
	}
	r.Released, r.Final = e.End, true
	t.noteEnd(r, e)
}

// Respond notes that the front end finished a request. It reports false for one
// of which nothing else was recorded.
func (t *Tracker) Respond(e *event.Event) bool {
	t.LastOutput, t.SeenResponse = e.End, true
	r := t.withID(e.Name)
	if r == nil || (r.Responded != 0 && !r.Final) {
		c := t.claim(e.Name, true)
		if c == nil {
			return false
		}
		r = t.create(e.Name, c, c.Host)
		t.index(r)
	}
	if r.Outcome == "" && r.progress.Yields == 0 {
		r.confirmLastChunk()
	}
	r.Responded, r.MinTokens = e.End, e.Count(measure.MinOutputTokens)
	r.FirstOutput = cmp.Or(r.FirstOutput, e.Earlier(measure.SinceFirstOutput))
	r.takeTokenCounts(e)
	t.noteEnd(r, e)
	return true
}

func (r *Request) takeTokenCounts(e *event.Event) {
	r.ReportedTokens = max(r.ReportedTokens, e.Count(measure.OutputTokens))
	if r.InputTokens == event.Unknown {
		r.InputTokens = e.Count(measure.InputTokens)
	}
}

// noteEnd is told of each event by which the engine or the front end ends a request.
func (t *Tracker) noteEnd(r *Request, e *event.Event) {
	r.see(e.End)
	r.Measured.Absorb(measure.OfRequest, e.Values)
	if !r.inFlight() {
		t.leaveQueue(r)
	}
	if r.Released != 0 && r.Responded != 0 {
		t.closeAt(r, e.End+shortWait)
	} else {
		t.closeAt(r, e.End+partnerWait)
	}
}
