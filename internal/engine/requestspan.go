package engine

import (
	"regexp"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// sglangRequestSpan has the server's role in a disaggregated setup, and the start of the request's id.
var sglangRequestSpan = regexp.MustCompile(`^(\w*) ?Req `)

// OfRequestSpan returns the engine that sends such a span for each request, or nil.
func OfRequestSpan(span ptrace.Span) *Engine {
	name := span.Name()
	if name == VLLM.RequestSpan {
		return VLLM
	}
	if strings.Contains(name, SGLang.RequestSpan) && sglangRequestSpan.MatchString(name) {
		if id := semconv.Text(span.Attributes(), "rid"); id != "" && !IsSGLangProbe(id) {
			return SGLang
		}
	}
	return nil
}

// RequestSpanID returns the request's id in a server's span, or "".
func RequestSpanID(span ptrace.Span) string {
	for _, key := range [...]string{"gen_ai.request.id", "gen_ai.response.id", "rid"} {
		if id := semconv.Text(span.Attributes(), key); id != "" {
			return id
		}
	}
	return ""
}

// RequestSpanRole returns the side of a disaggregated server that sent a request's span, or "".
func RequestSpanRole(span ptrace.Span) string {
	role := semconv.Text(span.Attributes(), semconv.Role)
	if role == "" {
		role, _, _ = strings.Cut(span.Name(), " ")
	}
	if role == semconv.Prefill || role == semconv.Decode {
		return role
	}
	return ""
}
