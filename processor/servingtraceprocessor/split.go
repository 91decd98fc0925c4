package servingtraceprocessor

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// A stock exporter sends each batch whole, a stock receiver refuses more than 4 MiB, and the batch is then
// dropped. The limits here leave room for what later processors add to the resource.
const (
	// A piece ends before the next request or step once it has pieceBytes.
	pieceBytes = 2 << 20
	// maxPieceBytes ends it even within one.
	maxPieceBytes = 7 << 19
	// framingBytes is more than protobuf adds around a span, a scope or a resource.
	framingBytes = 8
)

// split moves the spans into pieces of a size that any back end takes, in their order.
func split(traces ptrace.Traces) []ptrace.Traces {
	var sizer ptrace.ProtoMarshaler
	if sizer.TracesSize(traces) <= maxPieceBytes {
		return []ptrace.Traces{traces}
	}
	pieces, size := []ptrace.Traces{ptrace.NewTraces()}, 0
	for _, rs := range traces.ResourceSpans().All() {
		for _, scope := range rs.ScopeSpans().All() {
			var into ptrace.SpanSlice
			for i, span := range scope.Spans().All() {
				spanSize := sizer.SpanSize(span) + framingBytes
				full := size > 0 && (size+spanSize > maxPieceBytes || (size > pieceBytes && isRoot(span)))
				if full {
					pieces, size = append(pieces, ptrace.NewTraces()), 0
				}
				if full || i == 0 {
					opened := addScope(pieces[len(pieces)-1], rs, scope)
					into = opened.ScopeSpans().At(0).Spans()
					size += sizer.ResourceSpansSize(opened) + 2*framingBytes
				}
				span.MoveTo(into.AppendEmpty())
				size += spanSize
			}
		}
	}
	return pieces
}

func isRoot(span ptrace.Span) bool {
	return span.Name() == semconv.Request || span.Name() == semconv.Step || span.Name() == semconv.Dispatch ||
		semconv.IsOfRank(span.Name())
}

// addScope adds a resource and its scope to a piece, without spans.
func addScope(piece ptrace.Traces, rs ptrace.ResourceSpans, scope ptrace.ScopeSpans) ptrace.ResourceSpans {
	added := piece.ResourceSpans().AppendEmpty()
	rs.Resource().CopyTo(added.Resource())
	scope.Scope().CopyTo(added.ScopeSpans().AppendEmpty().Scope())
	return added
}
