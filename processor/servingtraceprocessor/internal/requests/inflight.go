package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// InFlight is a copy of what is known of a request that has no spans yet.
type InFlight struct {
	ID, Host, Model, Tenant string
	// Phase is the name of the span that it is in.
	Phase string
	// Answered is whether its response has left, so that only its spans are still to come.
	Answered bool
	// Began is its first event. Queued, Scheduled and FirstToken begin its phases, or are zero.
	Began, Queued, Scheduled, FirstToken int64
	// The counts are event.Unknown where the files do not give them.
	InputTokens, OutputTokens int64
}

// InFlight lists the open requests and the calls that no scheduler has queued, in no order. It changes nothing.
func (t *Tracker) InFlight() []InFlight {
	all := make([]InFlight, 0, t.Count())
	for _, r := range t.upToDate() {
		tokens, _ := r.OutputTokens()
		all = append(all, InFlight{
			ID: r.ID, Host: r.Host, Phase: r.currentPhase(), Answered: r.Responded != 0,
			Model: textOf(r.Attributes, semconv.RequestModel), Tenant: textOf(r.Attributes, semconv.Tenant),
			Began: r.Began, Queued: r.Queued, Scheduled: r.Scheduled, FirstToken: r.FirstToken,
			InputTokens: r.InputTokens, OutputTokens: tokens,
		})
	}
	for _, calls := range t.arrivals {
		for _, c := range calls {
			all = append(all, InFlight{
				ID: c.ID, Host: c.Host, Phase: semconv.Ingress, Tenant: textOf(c.attributes, semconv.Tenant),
				Began: c.Began, InputTokens: c.InputTokens, OutputTokens: event.Unknown,
			})
		}
	}
	return all
}

func (r *Request) currentPhase() string {
	switch {
	case r.progress.PreemptedAt != 0 && !r.Final && r.Responded == 0:
		return semconv.Preempted
	case r.ended():
		return semconv.Egress
	case r.Steps == 0:
		return semconv.Queue
	case r.progress.BeganDecoding, cmp.Or(r.FirstToken, r.LastToken) != 0:
		return semconv.Decode
	}
	return semconv.Prefill
}

func textOf(attributes []event.Attribute, key string) (text string) {
	for _, attribute := range attributes {
		if attribute.Key == key {
			text, _ = attribute.Value.(string)
		}
	}
	return text
}
