package records

import (
	"cmp"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// waitingHalves holds the halves of disaggregated requests that lack their other half.
// A trace can hold several requests: its halves are all of one role, and pair in order of arrival.
type waitingHalves map[pcommon.TraceID][]*Request

// add returns the whole request, or nil if r is a half that now waits.
func (w waitingHalves) add(r *Request) *Request {
	if r.Role == "" {
		return r
	}
	waiting := w[r.Trace]
	if len(waiting) == 0 || waiting[0].Role == r.Role {
		w[r.Trace] = append(waiting, r)
		return nil
	}
	w.set(r.Trace, waiting[1:])
	if r.Role == semconv.Prefill {
		return join(r, waiting[0])
	}
	return join(waiting[0], r)
}

func (w waitingHalves) set(trace pcommon.TraceID, halves []*Request) {
	if len(halves) == 0 {
		delete(w, trace)
	} else {
		w[trace] = halves
	}
}

// release removes the halves that ended by a time, and returns them in order of their start.
func (w waitingHalves) release(endedBy int64) (lone []*Request) {
	for trace, halves := range w {
		kept := halves[:0]
		for _, half := range halves {
			if half.End > endedBy {
				kept = append(kept, half)
				continue
			}
			half.keepOwnWork()
			lone = append(lone, half)
		}
		w.set(trace, kept)
	}
	slices.SortStableFunc(lone, byStartAndID)
	return lone
}

// The latencies that only one half can tell.
var (
	prefillLatencies = []measure.ID{measure.TimeInQueue, measure.TimeInPrefill, measure.TimeToFirstToken, measure.FirstTokenDelay}
	decodeLatencies  = []measure.ID{measure.TimeInDecode, measure.TimePerOutputToken}
)

// keepOwnWork drops what a lone half cannot say of the whole request.
func (r *Request) keepOwnWork() {
	r.Set(measure.EndToEnd, Unknown)
	if r.firstTokenIsDecodeHalfs() {
		r.Set(measure.TimeToFirstToken, Unknown)
	}
	ofOtherHalf := decodeLatencies
	if r.Role == semconv.Decode {
		ofOtherHalf = prefillLatencies
	}
	for _, id := range ofOtherHalf {
		r.Set(id, Unknown)
	}
}

func (r *Request) firstTokenIsDecodeHalfs() bool {
	return engine.NamedOrBlank(r.Engine).DiscardsPrefillToken
}

// join makes one request of a disaggregated pair. Its id, host and outcome are the decode half's.
func join(prefill, decode *Request) *Request {
	r := *decode
	r.Role = ""
	r.PrefillHost = prefill.Host
	r.Start = min(prefill.Start, decode.Start)
	r.End = max(prefill.End, decode.End)
	r.Partial = prefill.Partial || decode.Partial
	r.BlamedID = cmp.Or(decode.BlamedID, prefill.BlamedID)
	r.Phases = slices.Concat(prefill.Phases, decode.Phases)
	r.Delays = slices.Concat(prefill.Delays, decode.Delays)
	for i := range r.Budget {
		r.Budget[i] = addKnown(prefill.Budget[i], decode.Budget[i])
	}
	r.Measurements = Measurements{}
	for _, row := range requestRows {
		r.Set(row.ID, joinValues(row, prefill.Get(row.ID), decode.Get(row.ID)))
	}

	// What spans both halves rests on both hosts' clocks. If decode begins before prefill ends, they disagree.
	decodeBegan := Milliseconds(decode.Start - prefill.Start)
	prefillEnded := prefill.FirstToken() - prefill.Get(measure.FirstTokenDelay).Or(0)
	if decodeBegan < prefillEnded && prefill.Host != decode.Host {
		r.ClockLag = time.Duration(math.Round(float64(prefillEnded-decodeBegan) * 1e6))
	}
	if decodeBegan < prefillEnded || !prefillEnded.Known() {
		decodeBegan = Unknown
	}
	r.Set(measure.EndToEnd, decodeBegan+decode.Get(measure.EndToEnd))
	if r.firstTokenIsDecodeHalfs() {
		r.Set(measure.TimeToFirstToken, decodeBegan+decode.FirstToken())
		r.Set(measure.FirstTokenDelay, decode.Get(measure.FirstTokenDelay))
	}
	return &r
}

// joinValues returns one measurement of a whole request from those of its halves.
func joinValues(row *measure.Measurement, prefill, decode Value) Value {
	switch id := row.ID; {
	case slices.Contains(prefillLatencies, id), id == measure.CachedTokens:
		return prefill
	case slices.Contains(decodeLatencies, id), id == measure.OutputTokens, id == measure.MaxOutputTokens:
		// The decode half's output includes the first token.
		return decode
	case id == measure.InputTokens:
		return prefill.Or(decode)
	case id == measure.Steps, id == measure.Preemptions:
		// Unknown unless both were counted.
		return prefill + decode
	case id == measure.CostToOthers:
		return addKnown(prefill, decode)
	case prefill.Known() && decode.Known():
		return Value(row.Combine.Apply(float64(prefill), float64(decode)))
	}
	return decode.Or(prefill)
}
