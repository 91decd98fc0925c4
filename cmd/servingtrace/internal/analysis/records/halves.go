package records

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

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
	together := engine.NamedOrBlank(decode.Engine).HalvesRunTogether
	firstToken := decode.waitForBatch()
	if together {
		prefill, decode = endToEnd(prefill, decode)
	}
	r := *decode
	r.Route = new(*decode.Route)
	r.Role = ""
	r.PrefillHost, r.prefillProcess, r.PrefillID = prefill.Host, prefill.Scheduler.Process, prefill.ID
	r.Start = min(prefill.Start, decode.Start)
	r.End = max(prefill.End, decode.End)
	r.Partial = prefill.Partial || decode.Partial
	r.Model = cmp.Or(decode.Model, prefill.Model)
	r.Tenant = cmp.Or(decode.Tenant, prefill.Tenant)
	r.BlamedID = cmp.Or(decode.BlamedID, prefill.BlamedID)
	if prefill.TimeIn(semconv.Queue) > decode.TimeIn(semconv.Queue).Or(0) {
		r.Queue = prefill.Queue
	}
	r.Phases = slices.Concat(prefill.Phases, decode.Phases)
	r.Delays = slices.Concat(prefill.Delays, decode.Delays)
	for i := range r.Budget {
		r.Budget[i] = addKnown(prefill.Budget[i], decode.Budget[i])
	}
	r.Measurements = Measurements{}
	for _, row := range requestRows {
		r.Set(row.ID, joinValues(row, prefill.Get(row.ID), decode.Get(row.ID)))
	}
	// It waits in the queues of both sides. Files that tell no roles do not tell the second from the wait for its KV cache.
	if prefill.Role != "" && prefill.Get(measure.TimeInQueue).Known() {
		r.Set(measure.TimeInQueue, r.TimeIn(semconv.Queue).Or(prefill.Get(measure.TimeInQueue)))
	}
	if together {
		// The decode half covers the whole call, on one clock.
		r.Start, r.End = decode.Start, decode.End
		r.Set(measure.EndToEnd, decode.Get(measure.EndToEnd))
		r.Set(measure.TimeToFirstToken, firstToken)
		r.Set(measure.FirstTokenDelay, Unknown)
		return &r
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
	case id == measure.CostToOthers, id == measure.QueueCostToOthers, id == measure.SlowedSteps:
		return addKnown(prefill, decode)
	case prefill.Known() && decode.Known():
		return Value(row.Combine.Apply(float64(prefill), float64(decode)))
	}
	return decode.Or(prefill)
}
