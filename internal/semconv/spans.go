package semconv

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Derived yields the spans that servingtrace made, each with its resource's attributes.
func Derived(traces ptrace.Traces) iter.Seq2[pcommon.Map, ptrace.Span] {
	return func(yield func(pcommon.Map, ptrace.Span) bool) {
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				if scope.Scope().Name() != Scope {
					continue
				}
				for _, span := range scope.Spans().All() {
					if !yield(rs.Resource().Attributes(), span) {
						return
					}
				}
			}
		}
	}
}

// Text returns a string attribute, or "".
func Text(attrs pcommon.Map, key string) string {
	if value, ok := attrs.Get(key); ok {
		return value.Str()
	}
	return ""
}

// Number returns an integer or double attribute.
func Number(attrs pcommon.Map, key string) (float64, bool) {
	value, ok := attrs.Get(key)
	if !ok {
		return 0, false
	}
	if value.Type() == pcommon.ValueTypeInt {
		return float64(value.Int()), true
	}
	return value.Double(), value.Type() == pcommon.ValueTypeDouble
}

// Flag reports whether a boolean attribute is true.
func Flag(attrs pcommon.Map, key string) bool {
	value, ok := attrs.Get(key)
	return ok && value.Bool()
}

// Forward names the stage that is the model's forward pass.
const Forward = "forward"

// IsSampling reports whether a stage of this name chooses the tokens.
func IsSampling(stage string) bool { return stage == Sample || stage == "sample_token" }
