package delivery

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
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

// halve returns copies of the two halves of divisible traces.
func halve(traces ptrace.Traces) []ptrace.Traces {
	if count := traces.ResourceSpans().Len(); count > 1 {
		halves := []ptrace.Traces{ptrace.NewTraces(), ptrace.NewTraces()}
		for i, rs := range traces.ResourceSpans().All() {
			rs.CopyTo(halves[2*i/count].ResourceSpans().AppendEmpty())
		}
		return halves
	}
	middle := traces.SpanCount() / 2
	half := func(first bool) ptrace.Traces {
		seen := 0
		return stepfilter.Select(traces, func(ptrace.ScopeSpans, ptrace.Span) bool {
			seen++
			return (seen <= middle) == first
		})
	}
	return []ptrace.Traces{half(true), half(false)}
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
