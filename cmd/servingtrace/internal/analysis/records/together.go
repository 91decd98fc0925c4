package records

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// This file is for the halves of an engine with HalvesRunTogether. They are taken to arrive at the same moment,
// so that nothing rests on two hosts' clocks.

// waits are the phases of a decode half that run beside the prefill half.
var waits = []string{semconv.Ingress, semconv.Queue, semconv.KVTransfer}

func (r *Request) readTransferEnd(spans []ptrace.Span) {
	for _, span := range spans {
		if span.Name() == semconv.KVTransfer {
			r.transferEnd = int64(span.EndTimestamp())
		}
	}
}

// waitForBatch returns how long a decode half took to enter the batch.
func (r *Request) waitForBatch() (wait Value) {
	if r.transferEnd == 0 || r.Partial || r.OutputTokens().Or(0) == 0 {
		return Unknown
	}
	for _, part := range waits {
		wait += r.TimeIn(part).Or(0)
	}
	return wait
}

// endToEnd returns copies of the halves in which no moment counts twice: the prefill half
// until its prefill ends, and the decode half from then on.
func endToEnd(wholePrefill, wholeDecode *Request) (prefill, decode *Request) {
	prefill, decode = new(*wholePrefill), new(*wholeDecode)
	prefill.Budget, decode.Budget = slices.Clone(prefill.Budget), slices.Clone(decode.Budget)
	prefilled := prefill.Duration() - prefill.TimeIn(semconv.Egress).Or(0)
	transferred, waited := Milliseconds(decode.transferEnd-decode.Start), decode.waitForBatch()
	if !waited.Known() || prefill.Partial || prefilled > transferred {
		// The halves do not fit together, and the decode half alone covers the call.
		for i := range prefill.Budget {
			prefill.Budget[i] = Unknown
		}
		prefill.Phases, prefill.Delays = nil, nil
		return prefill, decode
	}
	prefill.setTimeIn(semconv.Egress, 0)
	decode.setTimeIn(semconv.Ingress, 0)
	decode.setTimeIn(semconv.KVTransfer, transferred-prefilled)
	decode.setTimeIn(semconv.Queue, max(waited-transferred, 0))

	handOver := decode.Start + int64(prefilled*1e6)
	prefill.Phases = cutIntervals(prefill.Phases, decode.Start-prefill.Start, decode.Start, handOver)
	prefill.Delays = cutIntervals(prefill.Delays, decode.Start-prefill.Start, decode.Start, handOver)
	decode.Phases = cutIntervals(decode.Phases, 0, handOver, decode.End)
	return prefill, decode
}

func (r *Request) setTimeIn(part string, time Value) {
	r.Budget[slices.Index(semconv.BudgetParts, part)] = time
}

// cutIntervals moves intervals, and returns what then lies between two times.
func cutIntervals(intervals []Interval, move, from, to int64) (cut []Interval) {
	for _, interval := range intervals {
		interval.Start, interval.End = max(interval.Start+move, from), min(interval.End+move, to)
		if interval.Duration() > shortestCut {
			cut = append(cut, interval)
		}
	}
	return cut
}

// shortestCut is the milliseconds below which what is left of an interval is an error of rounding.
const shortestCut = 0.001
