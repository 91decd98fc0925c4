package requests

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Phase is one stretch of a request's life.
type Phase struct {
	Name       string
	Start, End int64
	// Whole is whether both ends were recorded. Only then is its length a latency.
	Whole bool
}

// End returns when a closed request's span ends.
func (r *Request) End() int64 {
	if r.Responded != 0 {
		return max(r.Responded, r.LastWork)
	}
	if r.Released != 0 {
		return max(r.Released, r.LastWork)
	}
	return max(r.Seen, r.LastWork)
}

// Phases returns the phases of a closed request that the recording shows, and
// whether they tile it. They do not if a boundary fell into a gap.
func (r *Request) Phases() (phases []Phase, tiled bool) {
	end, finished := r.End(), r.ended() && !r.Gaps.Tail
	at := r.Began
	tiled = true
	add := func(name string, from, to int64, whole bool) {
		if from == 0 || to == 0 {
			return
		}
		// Two threads' rows can be out of order by microseconds.
		from = min(max(from, at), end)
		tiled = tiled && from == at
		at = min(max(to, from), end)
		phases = append(phases, Phase{Name: name, Start: from, End: at, Whole: whole})
	}

	add(semconv.Ingress, r.Arrival, r.Queued, true)
	waitsFrom := r.Queued
	if r.Ready != 0 && r.Queued != 0 {
		// The scheduler allocates the cache and has it pulled. Old engines do not record when.
		add(semconv.Queue, r.Queued, r.Admitted, r.Scheduled != 0)
		add(semconv.KVTransfer, cmp.Or(r.Admitted, r.Queued), r.Ready, true)
		waitsFrom = r.Ready
	}
	if r.Steps == 0 {
		if !r.Gaps.Tail {
			add(semconv.Queue, waitsFrom, end, finished)
		}
		return phases, tiled && at == end
	}
	add(semconv.Queue, waitsFrom, r.Scheduled, true)
	from := r.Scheduled
	if from == 0 && r.Arrival == 0 && r.Queued == 0 {
		from = r.Began
	}
	workEnd := func(last int64) int64 {
		if r.ended() {
			return last
		}
		return end
	}
	switch {
	case r.Progress.BeganDecoding:
		add(semconv.Decode, from, workEnd(r.LastToken), finished && r.Ready != 0 && r.Scheduled != 0)
	case r.FirstToken != 0:
		add(semconv.Prefill, from, r.FirstToken, r.Scheduled != 0)
		if last := workEnd(r.LastToken); last > r.FirstToken {
			add(semconv.Decode, r.FirstToken, last, finished)
		}
	case r.LastToken == 0:
		add(semconv.Prefill, from, workEnd(r.LastWork), finished && r.Scheduled != 0)
	}
	if finished && at < end && len(phases) > 0 && (at == r.LastToken || at == r.LastWork) {
		add(semconv.Egress, at, end, !r.Gaps.Response)
	}
	return phases, tiled && at == end
}

// Latency returns the nanoseconds spent in a phase, if it was recorded whole.
func Latency(phases []Phase, name string) (total int64, whole bool) {
	for _, phase := range phases {
		if phase.Name == name {
			total, whole = total+phase.End-phase.Start, phase.Whole
		}
	}
	return total, whole
}
