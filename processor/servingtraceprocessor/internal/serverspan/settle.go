package serverspan

import (
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
)

// perSettling keeps one output to about the size of a batch's.
const perSettling = 2000

// Due reports whether a span that came at one time, and ended at another, can
// no longer be in any recording.
type Due func(came time.Time, end int64) bool

// Settle adds to out the links that were found late, and the phases of the spans
// that are due. It returns how many were left without either, and whether more are due.
func (l *Ledger) Settle(out ptrace.Traces, due Due) (undecided int64, more bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	outputs := map[pcommon.Map]*render.Output{}
	output := func(s *span) *render.Output {
		if outputs[s.resource] == nil {
			outputs[s.resource] = render.NewOutput(out, func(string) pcommon.Map { return s.resource })
		}
		return outputs[s.resource]
	}
	for _, p := range l.late {
		output(p.native).RequestLink(p.native.ref, p.request, p.native.start)
	}
	l.late = nil
	for count := 0; len(l.queue) > 0 && !more; l.queue[0], l.queue = nil, l.queue[1:] {
		s := l.queue[0]
		if s.paired {
			continue
		}
		if !due(s.came, s.end) {
			break
		}
		remove(l.waiting, s.id, s)
		if s.end-arrivalSkew <= l.horizon {
			l.undecided++ // Its request may have gone out with phases of its own.
			continue
		}
		reported := s.reported()
		reported.ResponseID = engine.VLLM.ResponseID(engine.VLLM.ParseID(s.id).FrontEndIDs[0])
		output(s).Reported(reported)
		count++
		more = count == perSettling
	}
	undecided, l.undecided = l.undecided, 0
	return undecided, more
}

// Waiting reports whether Settle has anything left to do.
func (l *Ledger) Waiting() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.queue) > 0
}

func natives(traces ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					if isNative(s) && !yield(rs.Resource(), s) {
						return
					}
				}
			}
		}
	}
}

// inherited returns the resource of the spans that are derived from a native one.
func inherited(resource pcommon.Resource) pcommon.Map {
	attrs := pcommon.NewMap()
	resource.Attributes().CopyTo(attrs)
	for _, key := range [...]string{semconv.ServiceName, semconv.Engine} {
		if _, set := attrs.Get(key); !set {
			attrs.PutStr(key, "vllm")
		}
	}
	return attrs
}
