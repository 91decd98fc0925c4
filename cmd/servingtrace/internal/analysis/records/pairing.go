package records

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// maxHandOver is how far apart, with the clocks' error, halves without roles can end and begin.
	maxHandOver = int64(time.Minute)
	// maxCandidates bounds the search for a partner where clients send one id again and again.
	maxCandidates = 256
)

// pairKey is the same for both halves of a request. One of its fields is set.
type pairKey struct {
	// frontEndID is the id that a proxy gave to both instances, where the engine's ids show one.
	frontEndID string
	trace      pcommon.TraceID
}

func keyOf(r *Request) pairKey {
	if parsed := engine.NamedOrBlank(r.Engine).ParseID(r.ID); parsed.ViaFrontEnd {
		return pairKey{frontEndID: parsed.FrontEndIDs[len(parsed.FrontEndIDs)-1]}
	}
	return pairKey{trace: r.Trace}
}

// waitingHalves holds the requests that are, or may be, a half that lacks its other half.
// Those with one key pair in order of arrival.
type waitingHalves map[pairKey][]*Request

// add returns the whole request, or nil if r now waits.
func (w waitingHalves) add(r *Request) *Request {
	waits := r.Role != "" || r.mayBePrefillHalf() || r.looksLikeDecodeHalf()
	if !waits && len(w) == 0 {
		return r
	}
	key := keyOf(r)
	if r.Role == "" && key.frontEndID == "" {
		return r
	}
	waiting := w[key]
	for i, other := range waiting[:min(len(waiting), maxCandidates)] {
		if prefill, decode := inOrder(other, r); areHalves(prefill, decode) {
			waiting[i] = nil
			copy(waiting[1:], waiting[:i])
			w.set(key, waiting[1:])
			return join(prefill, decode)
		}
	}
	if !waits {
		return r
	}
	w[key] = append(waiting, r)
	return nil
}

// inOrder puts first the one of two requests that would be the prefill half.
func inOrder(a, b *Request) (prefill, decode *Request) {
	switch aCan, bCan := a.mayBePrefillHalf(), b.mayBePrefillHalf(); {
	case aCan != bCan && aCan, aCan == bCan && (a.Role == semconv.Prefill || a.Start <= b.Start):
		return a, b
	default:
		return b, a
	}
}

// areHalves goes by the roles. Without them it takes one id on two hosts with one prompt, where
// the first host made one token and the second did not compute the prompt itself.
func areHalves(prefill, decode *Request) bool {
	if prefill.Role != "" && decode.Role != "" {
		return prefill.Role == semconv.Prefill && decode.Role == semconv.Decode
	}
	// A proxy can add the first token to the prompt.
	added := decode.InputTokens() - prefill.InputTokens()
	handOver := decode.Start - prefill.End
	follows := (added == 0 || added == 1) && max(handOver, -handOver) < maxHandOver
	pulled := decode.Role == semconv.Decode || decode.looksLikeDecodeHalf() || decode.Get(measure.CachedTokens) > 0
	return prefill.mayBePrefillHalf() && decode.Role != semconv.Prefill && pulled && follows && prefill.Host != decode.Host
}

func (r *Request) mayBePrefillHalf() bool {
	return r.Role == semconv.Prefill || (r.Role == "" && r.OutputTokens() == 1)
}

// looksLikeDecodeHalf reports whether it found its whole prompt computed, or ended while it may have waited for that.
func (r *Request) looksLikeDecodeHalf() bool {
	return r.Get(measure.CachedTokens) >= r.InputTokens()-1 || r.Get(measure.Steps) == 0
}

func (w waitingHalves) set(key pairKey, halves []*Request) {
	if len(halves) == 0 {
		delete(w, key)
	} else {
		w[key] = halves
	}
}

// release removes the requests that ended by a time, and returns them in order of their start.
func (w waitingHalves) release(endedBy int64) (lone []*Request) {
	for key, halves := range w {
		kept := halves[:0]
		for _, half := range halves {
			if half.End > endedBy {
				kept = append(kept, half)
				continue
			}
			if half.Role != "" {
				half.keepOwnWork()
			}
			lone = append(lone, half)
		}
		w.set(key, kept)
	}
	slices.SortStableFunc(lone, byStartAndID)
	return lone
}
