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
	return max(r.LastSeen, r.LastWork)
}

// FirstTokenDelay returns how long after the end of prefill the front end had the first token
// of a closed request, if the recording shows that.
func (r *Request) FirstTokenDelay() (delay int64, known bool) {
	at := r.FirstOutput
	if at == 0 && r.ReportedTokens == 1 && r.Outcome == semconv.Completed {
		at = r.Responded // Its first output was its last.
	}
	if at == 0 || r.FirstToken == 0 || r.Missed.FirstOutput {
		return 0, false
	}
	// Two threads' rows can be out of order by microseconds.
	delay = max(min(at, r.End())-r.FirstToken, 0)
	if !r.StepsCounted() && r.traits.MayHavePaused(delay) {
		return 0, false // It may be the first output after a pause in the recording.
	}
	return delay, true
}

// Phases returns the phases of a closed request that the recording shows, and
// whether they tile it. They do not if a boundary fell into a gap.
func (r *Request) Phases() (phases []Phase, tiled bool) {
	l := phaseList{at: r.Began, end: r.End()}
	l.add(semconv.Ingress, r.Arrival, r.Queued, true)
	waitsFrom := r.Queued
	if r.Ready != 0 && r.Queued != 0 {
		// The scheduler allocates the cache and has it pulled. Old engines do not record when.
		l.add(semconv.Queue, r.Queued, r.Admitted, r.Scheduled != 0)
		waitsFrom = min(r.Ready, cmp.Or(r.Scheduled, r.Ready)) // The pass that takes it can be the first sign.
		l.add(semconv.KVTransfer, cmp.Or(r.Admitted, r.Queued), waitsFrom, true)
	}
	switch {
	case r.Steps > 0:
		l.add(semconv.Queue, waitsFrom, r.Scheduled, true)
		r.addWorkPhases(&l)
	case !r.Missed.LastSteps:
		l.add(semconv.Queue, waitsFrom, l.end, r.ended())
	}
	return l.phases, !l.hasHole && l.at == l.end
}

// addWorkPhases adds prefill, decode and egress.
func (r *Request) addWorkPhases(l *phaseList) {
	from, startKnown := r.Scheduled, r.Scheduled != 0
	if from == 0 && r.Arrival == 0 && r.Queued == 0 {
		from = r.Began
	}
	// The last phase of a request that has not ended runs to the end of its span.
	lastToken, lastWork := l.end, l.end
	if r.ended() {
		lastToken, lastWork = r.LastToken, r.LastWork
	}
	endKnown := r.ended() && !r.Missed.LastSteps
	switch {
	case r.progress.BeganDecoding:
		l.add(semconv.Decode, from, lastToken, startKnown && endKnown && r.Ready != 0)
	case r.FirstToken != 0:
		l.add(semconv.Prefill, from, r.FirstToken, startKnown)
		if lastToken > r.FirstToken {
			l.add(semconv.Decode, r.FirstToken, lastToken, endKnown)
		}
	case r.LastToken == 0:
		l.add(semconv.Prefill, from, lastWork, startKnown && endKnown)
	}
	reachedLastStep := len(l.phases) > 0 && (l.at == r.LastToken || l.at == r.LastWork)
	if endKnown && reachedLastStep && l.at < l.end {
		l.add(semconv.Egress, l.at, l.end, !r.Missed.Response)
	}
}

// phaseList lays phases end to end.
type phaseList struct {
	phases []Phase
	// at is the end of the last phase, and end that of the request.
	at, end int64
	hasHole bool
}

// add leaves out a phase of which an end is not known.
func (l *phaseList) add(name string, from, to int64, whole bool) {
	if from == 0 || to == 0 {
		return
	}
	// Two threads' rows can be out of order by microseconds.
	from = min(max(from, l.at), l.end)
	l.hasHole = l.hasHole || from != l.at
	l.at = min(max(to, from), l.end)
	l.phases = append(l.phases, Phase{Name: name, Start: from, End: l.at, Whole: whole})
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
