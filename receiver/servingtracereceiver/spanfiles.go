package servingtracereceiver

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
)

// spanFiles holds the request spans that the server itself made, for ReadOnce.
type spanFiles struct {
	observer *observer
	paths    []string
	files    int
	batches  []ptrace.Traces
	newest   int64
}

// read takes in a file of OTLP/JSON, unless it has already.
func (s *spanFiles) read(path string) {
	if slices.Contains(s.paths, path) {
		return
	}
	s.paths = append(s.paths, path)
	batches, err := otlpfile.Read(path, func(line int64, err error) { s.observer.RowSkipped(path, line, err) })
	if err != nil {
		s.observer.FileSkipped(path, err)
		return
	}
	s.files++
	s.batches = append(s.batches, batches...)
	removeSpans(batches, func(_ pcommon.Map, span ptrace.Span) bool {
		s.newest = max(s.newest, int64(span.EndTimestamp()))
		return false
	})
}

// prepare drops the spans that came twice, and applies the settings.
func (s *spanFiles) prepare(serviceName string, shift time.Duration) {
	type identity struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	seen := map[identity]bool{}
	removeSpans(s.batches, func(resource pcommon.Map, span ptrace.Span) bool {
		id := identity{span.TraceID(), span.SpanID()}
		repeated := seen[id]
		seen[id] = true
		otlpfile.Move(span, shift)
		if serviceName != "" {
			resource.PutStr(semconv.ServiceName, serviceName)
		}
		return repeated
	})
}

func removeSpans(batches []ptrace.Traces, visit func(resource pcommon.Map, span ptrace.Span) bool) {
	for _, batch := range batches {
		for _, rs := range batch.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				scope.Spans().RemoveIf(func(span ptrace.Span) bool { return visit(rs.Resource().Attributes(), span) })
			}
		}
	}
}
