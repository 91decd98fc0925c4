package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Release notes that the engine freed a request, and returns which of its
// queues lost one. It reports false for a request that it does not know.
func (t *Tracker) Release(e *event.Event) (left event.Figure, ok bool) {
	r := t.byID[e.Name]
	if r == nil || r.Released != 0 {
		return 0, false
	}
	r.Released, r.Seen = e.End, max(r.Seen, e.End)
	t.armEnded(r, e.End)
	if r.Steps == 0 || r.Progress.PreemptedAt != 0 {
		return event.Waiting, true
	}
	return event.Running, true
}

// End notes the engine's own word that a request is over. It reports false for
// one of which nothing else was recorded.
func (t *Tracker) End(e *event.Event) bool {
	r := t.byID[e.Name]
	if r == nil {
		return false
	}
	if r.Final {
		return true
	}
	r.ReportedTokens = max(r.ReportedTokens, count(e, event.OutputTokens))
	if e.Details != nil {
		r.Outcome, r.Attributes = cmp.Or(r.Outcome, e.Details.Outcome), append(r.Attributes, e.Details.Attributes...)
	}
	t.end(r, e.End)
	return true
}

func (t *Tracker) end(r *Request, at int64) {
	r.Released, r.Final, r.Seen = at, true, max(r.Seen, at)
	t.armEnded(r, at)
}

// Deliver notes that the front end got one step's output. For an event about
// one request, it reports whether that request has since been scheduled again.
func (t *Tracker) Deliver(e *event.Event) (scheduledAgain bool) {
	t.LastOutput = e.End
	if e.Thread != 0 {
		t.OutputThreads[e.Thread] = true
	}
	for m := range e.Members.All() {
		t.member(m.ID).deliver(e.End)
	}
	if e.Name == "" {
		return false
	}
	r := t.byID[e.Name]
	r.deliver(e.End)
	return r != nil && !r.Gaps.Steps && r.Progress.Deliveries > 0 && r.Progress.Yields > r.Progress.Deliveries
}

func (r *Request) deliver(at int64) {
	// Before its first step it has no output: this is of an earlier request with
	// its id, or tells that its KV cache has come.
	if r == nil {
		return
	}
	p := &r.Progress
	if r.Steps == 0 {
		p.EarlyDeliveries++
		return
	}
	if p.Deliveries >= p.Yields {
		if last := r.Recent[len(r.Recent)-1]; last.End != 0 && at-last.End >= steps.ShortestHole {
			r.missSteps() // It is the output of a later step than the last one recorded.
		}
		r.confirmChunk()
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
	r := t.byID[e.Name]
	if r == nil || r.Final {
		return
	}
	if t.OutputThreads[e.Thread] || (len(t.OutputThreads) == 0 && r.Steps > 0) {
		r.deliver(e.End)
	} else {
		r.Outcome = semconv.Aborted
	}
	t.end(r, e.End)
}

// Respond notes that the front end finished a request. It reports false for one
// of which nothing else was recorded.
func (t *Tracker) Respond(e *event.Event) bool {
	t.LastOutput = e.End
	r := t.byID[e.Name]
	if r == nil || (r.Responded != 0 && !r.Final) {
		c := t.claim(e.Name, true)
		if c == nil {
			return false
		}
		r = t.create(e.Name, c, c.Host, event.Unknown)
		t.put(r)
	}
	if r.Outcome == "" && r.Progress.Yields == 0 {
		r.confirmChunk()
	}
	r.Responded, r.Seen = e.End, max(r.Seen, e.End)
	r.ReportedTokens, r.MinTokens = max(r.ReportedTokens, count(e, event.OutputTokens)), count(e, event.MinOutputTokens)
	if r.InputTokens == event.Unknown {
		r.InputTokens = count(e, event.InputTokens)
	}
	t.armEnded(r, e.End)
	return true
}
