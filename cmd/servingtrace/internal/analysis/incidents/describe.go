package incidents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// leastBlame is the share of an incident for which a request, a tenant or a model is named.
	leastBlame = 0.5
	// Arrivals are pointed out if there are leastSurge of them, at surgeFactor times the usual rate.
	leastSurge  = 20
	surgeFactor = 2
)

var titles = map[string]string{
	semconv.BatchLimit:    "Requests queued behind a full batch",
	semconv.KVCache:       "The KV cache ran short",
	semconv.TokenBudget:   "Requests queued behind other prompts",
	semconv.RunningStep:   "Requests waited for a long step",
	semconv.PrefillBatch:  "Requests queued for a turn to prefill",
	frontEnd:              "Requests were held up outside the scheduler",
	largerBatches:         "Larger batches slowed every token",
	semconv.KVTransfer:    "Requests waited for their KV cache to arrive",
	semconv.Interference:  "Prefill stalled other requests",
	semconv.SlowSteps:     "The engine's steps were slower than usual",
	records.EngineStopped: "The engine hung or died",
	semconv.Decode:        "Tokens came more slowly",
}

// culprits finds blamed requests by their ids.
type culprits struct {
	byID map[string]*records.Request
	// several is whether there is more than one tenant or model to choose from.
	several bool
}

func newCulprits(rec *records.Recording) culprits {
	c := culprits{byID: map[string]*records.Request{}}
	owners := map[string]bool{}
	for _, r := range rec.Requests {
		c.byID[r.ID], owners[Owner(r)] = r, true
	}
	delete(owners, "")
	c.several = len(owners) > 1
	return c
}

// Owner returns a request's tenant, or else its model.
func Owner(r *records.Request) string { return cmp.Or(r.Tenant, r.Model) }

func (c culprits) ownerOf(id string) string {
	if r := c.byID[id]; r != nil {
		return Owner(r)
	}
	return ""
}

func (s stretch) describe(rec *records.Recording, culprits culprits) Incident {
	hosts := map[string]*host{}
	for _, one := range s.samples {
		hosts[one.host.name] = one.host
	}
	i := Incident{
		Start: time.Unix(0, s.Start), End: time.Unix(0, s.End), Ongoing: s.End+longestLull > rec.End,
		Hosts: slices.Sorted(maps.Keys(hosts)), Requests: s.countDelayed(), Lost: s.lost(),
		Cause: s.cause, Title: cmp.Or(titles[s.cause], "Requests queued"),
	}
	if ofRequests := slices.DeleteFunc(slices.Clone(s.samples), isOfSteps); len(ofRequests) > 0 {
		i.Example = worst(ofRequests).request.Trace
	}
	s.noteSize(&i)
	s.noteLoad(&i, hosts)
	if s.cause != records.EngineStopped {
		s.noteBlame(&i, culprits)
	}
	return i
}

func isOfSteps(s sample) bool { return s.request == nil }

func worst(samples []sample) sample {
	return slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.ms, b.ms) })
}

// countDelayed counts the requests that have a sample, and those that decoded while the pace was out of range.
func (s stretch) countDelayed() int {
	delayed := map[*records.Request]bool{}
	slowed := map[*host][]stretch{}
	for _, one := range s.samples {
		if isOfSteps(one) {
			slowed[one.host] = append(slowed[one.host], stretch{Interval: one.Interval})
		} else {
			delayed[one.request] = true
		}
	}
	for h, parts := range slowed {
		parts = merge(parts)
		for _, r := range h.requests {
			decodes := func(part stretch) bool { return r.FirstTokenAt() < part.End && r.End > part.Start }
			if slices.ContainsFunc(parts, decodes) {
				delayed[r] = true
			}
		}
	}
	return len(delayed)
}

func (i *Incident) note(format string, args ...any) {
	i.Evidence = append(i.Evidence, fmt.Sprintf(format, args...))
}

func (s stretch) noteSize(i *Incident) {
	if s.cause == records.EngineStopped {
		i.note("It took no more steps, and requests waited for up to %s.", worst(s.samples).ms.Duration())
		return
	}
	if samples := s.of(waiting); len(samples) > 0 {
		w := worst(samples)
		i.note("Requests waited up to %s for a first token, besides their own prefill, where %s is usual.",
			w.ms.Duration(), w.usual.Duration())
	}
	if samples := s.of(pacing); len(samples) > 0 {
		w := worst(samples)
		i.note("The time per output token reached %s, where %s is usual.", w.ms.Duration(), w.usual.Duration())
	}
	if samples := s.of(pausing); len(samples) > 0 {
		w, how := worst(samples), "stall"
		if w.Name == semconv.Preempted {
			how = "preemption"
		}
		i.note("An answer under way lost up to %s in one %s.", w.ms.Duration(), how)
	}
	if s.cause == semconv.SlowSteps && s.slowness >= leastSlowness {
		i.note("Steps took %.1f times as long as steps of the same size at other times.", s.slowness)
	}
}

func (s stretch) noteLoad(i *Incident, hosts map[string]*host) {
	if waits := s.of(waiting); len(waits) > 0 && s.cause == semconv.BatchLimit {
		if queue := worst(waits).request.Queue; queue.Cause == semconv.BatchLimit && queue.Limit > 0 {
			i.note("The batch was full at %d requests.", queue.Limit)
		}
	}
	// The arrivals that fill a server come a little before the first that waits.
	during := records.Interval{Start: s.Start - longestLull, End: s.End}
	var inside, usual value
	for _, h := range hosts {
		own, rate := h.arrivals(during)
		inside, usual = inside+own, usual+rate
	}
	rate := 1000 * inside / during.Duration()
	if inside >= leastSurge && usual > 0 && rate >= surgeFactor*usual {
		i.note("%s requests arrived each second, where %s is usual.", rate.Short(), usual.Short())
	}
}

// arrivals counts those during a time, and gives their rate in the rest of the time in which the host served.
func (h *host) arrivals(during records.Interval) (inside, rateOutside value) {
	if len(h.requests) == 0 {
		return 0, 0
	}
	for _, r := range h.requests {
		if r.Start >= during.Start && r.Start <= during.End {
			inside++
		}
	}
	outside := func(from, to int64) int64 { return to - from - during.Overlap(from, to) }
	served := outside(h.requests[0].Start, h.requests[len(h.requests)-1].Start)
	for _, restart := range h.restarts {
		served -= outside(restart.From, restart.To)
	}
	return inside, 1000 * (value(len(h.requests)) - inside) / records.Milliseconds(served)
}

func (s stretch) noteBlame(i *Incident, culprits culprits) {
	ids, owners := tally{}, tally{}
	blame := func(id string, ms value) {
		ids[id] += ms
		owners[culprits.ownerOf(id)] += ms
	}
	for _, one := range s.samples {
		switch r := one.request; {
		case s.cause == semconv.SlowSteps:
			// Who holds the batch of a slow engine has not slowed it.
			for _, step := range one.steps {
				blame(step.Suspect, max(step.Duration()-one.usual, 0).Or(0))
			}
		case isOfSteps(one):
		case one.kind == waiting && r.Queue.HeldBy != "":
			ids[r.BlamedID] += one.lost()
			owners[r.Queue.HeldBy] += one.lost() * r.Queue.HeldShare
			owners[""] += one.lost() * (1 - r.Queue.HeldShare)
		default:
			blame(r.BlamedID, one.lost())
		}
	}
	if owner, share := owners.largest(); share >= leastBlame && culprits.several {
		i.Behind = owner
		i.note("Requests of %q account for %s of the delay.", owner, share.Percent())
	}
	// Many requests fill a batch, and the one that held its slot longest is no more to blame than the others.
	if id, share := ids.largest(); share >= leastBlame && s.cause != semconv.BatchLimit {
		i.BehindID = id
		i.note("Request %q%s is blamed for most of it.", id, promptOf(culprits.byID[id]))
	}
}

func promptOf(r *records.Request) string {
	if r == nil || !r.InputTokens().Known() {
		return ""
	}
	return fmt.Sprintf(", with a prompt of %s tokens,", r.InputTokens().Short())
}
