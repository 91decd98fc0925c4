package servingtracereceiver

import (
	"path/filepath"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
)

// nativeFiles holds the request spans that the server itself made, for ReadOnce.
type nativeFiles struct {
	observer *observer
	paths    []string
	files    int
	batches  []ptrace.Traces
	newest   int64
}

// claim reads a file if it is OTLP/JSON, and reports whether it was.
func (n *nativeFiles) claim(path string, named bool) bool {
	if slices.Contains(n.paths, path) {
		return true
	}
	if extension := filepath.Ext(path); (!named && extension != ".json" && extension != ".jsonl") || !otlpfile.Is(path) {
		return false
	}
	n.paths = append(n.paths, path)
	batches, err := otlpfile.Read(path, func(line int64, err error) { n.observer.RowSkipped(path, line, err) })
	if err != nil {
		n.observer.FileSkipped(path, err)
		return true
	}
	n.files, n.batches = n.files+1, append(n.batches, batches...)
	removeSpans(batches, func(_ pcommon.Map, span ptrace.Span) bool {
		n.newest = max(n.newest, int64(span.EndTimestamp()))
		return false
	})
	return true
}

// prepare drops the spans that came twice, and applies the settings.
func (n *nativeFiles) prepare(serviceName string, shift time.Duration) {
	type identity struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	seen := map[identity]bool{}
	removeSpans(n.batches, func(resource pcommon.Map, span ptrace.Span) bool {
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
