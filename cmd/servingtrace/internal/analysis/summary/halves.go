package summary

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Halves pairs the halves of disaggregated requests, in the order in which they
// come. The zero value is ready for use.
type Halves[T any] struct {
	waiting map[pcommon.TraceID]unpaired[T]
}

// unpaired holds a trace's waiting halves, which are all of one role.
type unpaired[T any] struct {
	role   string
	halves []T
}

// Add returns the pair that half completes. If there is none, half waits.
func (h *Halves[T]) Add(trace pcommon.TraceID, role string, half T) (prefill, decode T, paired bool) {
	if h.waiting == nil {
		h.waiting = map[pcommon.TraceID]unpaired[T]{}
	}
	other := h.waiting[trace]
	switch {
	case len(other.halves) == 0 || other.role == role:
		h.waiting[trace] = unpaired[T]{role, append(other.halves, half)}
		return prefill, decode, false
	case len(other.halves) == 1:
		delete(h.waiting, trace)
	default:
		h.waiting[trace] = unpaired[T]{other.role, other.halves[1:]}
	}
	if role == semconv.Prefill {
		return half, other.halves[0], true
	}
	return other.halves[0], half, true
}

// Lone returns the halves that still wait, in no order.
func (h *Halves[T]) Lone() (halves []T) {
	for _, waiting := range h.waiting {
		halves = append(halves, waiting.halves...)
	}
	return halves
}
