package serverspan

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
)

// maxPerSettle keeps one output to about the size of a batch's.
const maxPerSettle = 2000

// Due reports whether a span that came at one time, and ended at another, can
// no longer be in any recording.
type Due func(came time.Time, end int64) bool

// Settle adds to out the links that were found late, and the phases of the spans
// that are due. It returns how many were left without either, and whether more may be due.
func (m *Matcher) Settle(out ptrace.Traces, due Due) (undecided int64, more bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	outputs := map[pcommon.Map]*render.Output{}
	outputOf := func(resource pcommon.Map) *render.Output {
		if outputs[resource] == nil {
			outputs[resource] = render.NewOutput(out, func(string) pcommon.Map { return resource })
		}
		return outputs[resource]
	}
	for _, p := range m.latePairs {
		outputOf(p.span.resource).RequestLink(p.span.ref, p.request, p.span.start)
	}
	m.latePairs = nil

	count := 0
	for len(m.queue) > 0 && count < maxPerSettle {
		if next := m.queue[0]; !next.paired && !due(next.came, next.end) {
			break
		}
		s := popFront(&m.queue)
		if s.paired {
			m.pairedInQueue--
			continue
		}
		remove(m.waiting, s.key, s)
		if s.end-event.ArrivalSkew <= m.forgottenUntil {
			m.undecided++ // Its request may have gone out with phases of its own.
			continue
		}
		request := s.request()
		m.collator.complete(s, request)
		outputOf(s.resource).ServerRequest(request)
		count++
	}
	if count < maxPerSettle {
		m.collator.settle(due, func(resource pcommon.Map, step *render.ServerStep) { outputOf(resource).ServerStep(step) })
	}
	undecided, m.undecided = m.undecided, 0
	return undecided, count == maxPerSettle
}

// dropPaired is told of each span in the queue that has found its request. Settle
// stops at the first span that is not due, behind which those would pile up.
func (m *Matcher) dropPaired() {
	if m.pairedInQueue++; m.pairedInQueue > len(m.queue)/2 {
		m.queue = slices.DeleteFunc(m.queue, func(s *span) bool { return s.paired })
		m.pairedInQueue = 0
	}
}

// Waiting reports whether Settle has anything left to do.
func (m *Matcher) Waiting() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return len(m.queue) > 0 || !m.collator.isEmpty()
}
