// Package stepfilter leaves out step traces. It needs no state, because every span of
// a step's trace says whether the step is notable.
package stepfilter

import (
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Steps says which step traces to keep.
type Steps string

// The choices.
const (
	All     Steps = "all"
	Notable Steps = "notable"
	None    Steps = "none"
)

// Validate implements confmap.Validator.
func (s Steps) Validate() error {
	if s != All && s != Notable && s != None {
		return fmt.Errorf("%q is not one of %s, %s and %s", string(s), All, Notable, None)
	}
	return nil
}

// Apply returns the spans to keep. It does not change traces.
func (s Steps) Apply(traces ptrace.Traces) ptrace.Traces {
	if s == All {
		return traces
	}
	kept := Select(traces, func(scope ptrace.ScopeSpans, span ptrace.Span) bool {
		notable, isStep := span.Attributes().Get(semconv.StepNotable)
		if !isStep || scope.Scope().Name() != semconv.Scope {
			return true
		}
		return s == Notable && notable.Bool()
	})
	if s == None {
		stripStepLinks(kept)
	}
	return kept
}

// stripStepLinks removes the links that would lead to steps that are not sent.
func stripStepLinks(traces ptrace.Traces) {
	for _, rs := range traces.ResourceSpans().All() {
		for _, scope := range rs.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				span.Links().RemoveIf(func(link ptrace.SpanLink) bool {
					target, ok := link.Attributes().Get(semconv.LinkTarget)
					return ok && target.Str() == semconv.Step
				})
			}
		}
	}
}

// Select returns a copy of the spans for which keep holds, under their resources and scopes.
func Select(traces ptrace.Traces, keep func(ptrace.ScopeSpans, ptrace.Span) bool) ptrace.Traces {
	selected := ptrace.NewTraces()
	for _, rs := range traces.ResourceSpans().All() {
		rsCopy := ptrace.NewResourceSpans()
		for _, scope := range rs.ScopeSpans().All() {
			scopeCopy := ptrace.NewScopeSpans()
			for _, span := range scope.Spans().All() {
				if keep(scope, span) {
					span.CopyTo(scopeCopy.Spans().AppendEmpty())
				}
			}
			if scopeCopy.Spans().Len() > 0 {
				scope.Scope().CopyTo(scopeCopy.Scope())
				scopeCopy.SetSchemaUrl(scope.SchemaUrl())
				scopeCopy.MoveTo(rsCopy.ScopeSpans().AppendEmpty())
			}
		}
		if rsCopy.ScopeSpans().Len() > 0 {
			rs.Resource().CopyTo(rsCopy.Resource())
			rsCopy.SetSchemaUrl(rs.SchemaUrl())
			rsCopy.MoveTo(selected.ResourceSpans().AppendEmpty())
		}
	}
	return selected
}
