package delivery

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
)

func allSpans(traces ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

func holdsEvents(traces ptrace.Traces) bool {
	for _, rs := range traces.ResourceSpans().All() {
		if event.IsBatch(rs) {
			return true
		}
	}
	return false
}

// divisible is false for one span, and for one event batch, which the processor needs whole.
func divisible(traces ptrace.Traces) bool {
	return traces.ResourceSpans().Len() > 1 || (traces.SpanCount() > 1 && !holdsEvents(traces))
}

// divide copies divisible traces into about count parts. It divides between resources, if there are several.
func divide(traces ptrace.Traces, count int) (parts []ptrace.Traces) {
	if resources := traces.ResourceSpans(); resources.Len() > 1 {
		for i, rs := range resources.All() {
			if i*min(count, resources.Len())/resources.Len() == len(parts) {
				parts = append(parts, ptrace.NewTraces())
			}
			rs.CopyTo(parts[len(parts)-1].ResourceSpans().AppendEmpty())
		}
		return parts
	}
	spans, seen, begun := traces.SpanCount(), -1, 0
	return cut(traces, func(ptrace.Span, int) bool {
		seen++
		last := begun
		begun = seen * count / spans
		return begun > last
	})
}

// cut copies the spans in order into parts. It asks of each span whether it begins a new one.
func cut(traces ptrace.Traces, begins func(span ptrace.Span, inPart int) bool) (parts []ptrace.Traces) {
	part, spans := ptrace.NewTraces(), 0
	for _, rs := range traces.ResourceSpans().All() {
		for _, scope := range rs.ScopeSpans().All() {
			var target ptrace.SpanSlice
			for i, span := range scope.Spans().All() {
				if begins(span, spans) {
					parts = append(parts, part)
					part, spans = ptrace.NewTraces(), 0
				}
				if i == 0 || spans == 0 {
					target = appendScope(part, rs, scope)
				}
				span.CopyTo(target.AppendEmpty())
				spans++
			}
		}
	}
	return append(parts, part)
}

// appendScope adds a copy of a resource and a scope, without their spans.
func appendScope(to ptrace.Traces, rs ptrace.ResourceSpans, scope ptrace.ScopeSpans) ptrace.SpanSlice {
	rsCopy := to.ResourceSpans().AppendEmpty()
	rs.Resource().CopyTo(rsCopy.Resource())
	rsCopy.SetSchemaUrl(rs.SchemaUrl())
	scopeCopy := rsCopy.ScopeSpans().AppendEmpty()
	scope.Scope().CopyTo(scopeCopy.Scope())
	scopeCopy.SetSchemaUrl(scope.SchemaUrl())
	return scopeCopy.Spans()
}

// merge joins parts again. It empties them if there are several, as those are our own copies.
func merge(parts []ptrace.Traces) ptrace.Traces {
	if len(parts) == 1 {
		return parts[0]
	}
	merged := ptrace.NewTraces()
	for _, part := range parts {
		part.ResourceSpans().MoveAndAppendTo(merged.ResourceSpans())
	}
	return merged
}
