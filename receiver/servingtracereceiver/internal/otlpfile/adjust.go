package otlpfile

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// SupplyIDs gives a span the ids that it lacks, so that it does not pass for a repeat of another.
func SupplyIDs(span ptrace.Span) {
	if !span.TraceID().IsEmpty() && !span.SpanID().IsEmpty() {
		return
	}
	sum := sha256.Sum256(fmt.Append(nil, span.StartTimestamp(), span.EndTimestamp(), span.Attributes().AsRaw()))
	if span.TraceID().IsEmpty() {
		span.SetTraceID(pcommon.TraceID(sum[:16]))
	}
	if span.SpanID().IsEmpty() {
		span.SetSpanID(pcommon.SpanID(sum[16:24]))
	}
}

// SetRole says which side of a disaggregated server sent a span, unless role is empty. Without a
// caller each half has begun a trace of its own, so both move into one that is made from the request's id.
func SetRole(span ptrace.Span, role string) {
	if role == "" || engine.PartOf(span) != engine.NoPart {
		return
	}
	span.Attributes().PutStr(semconv.Role, role)
	if id := engine.RequestSpanID(span); id != "" && span.ParentSpanID().IsEmpty() {
		sum := sha256.Sum256([]byte(id))
		span.SetTraceID(pcommon.TraceID(sum[:16]))
	}
}

// Offset corrects a span's times for its host's clock.
func Offset(span ptrace.Span, by time.Duration) {
	span.SetStartTimestamp(span.StartTimestamp() + pcommon.Timestamp(by))
	span.SetEndTimestamp(span.EndTimestamp() + pcommon.Timestamp(by))
	for _, e := range span.Events().All() {
		e.SetTimestamp(e.Timestamp() + pcommon.Timestamp(by))
	}
}

// Move shifts a span in time. It gets new ids, and leaves its caller's trace.
func Move(span ptrace.Span, by time.Duration) {
	if by == 0 {
		return
	}
	trace, parent := span.TraceID(), pcommon.SpanID{}
	if engine.PartOf(span) != engine.NoPart {
		parent = movedID(span.ParentSpanID(), by) // That moves too.
	}
	traceSum := sha256.Sum256(binary.AppendVarint(trace[:], int64(by)))
	span.SetTraceID(pcommon.TraceID(traceSum[:16]))
	span.SetSpanID(movedID(span.SpanID(), by))
	span.SetParentSpanID(parent)
	Offset(span, by)
}

func movedID(id pcommon.SpanID, by time.Duration) pcommon.SpanID {
	sum := sha256.Sum256(binary.AppendVarint(id[:], int64(by)))
	return pcommon.SpanID(sum[:8])
}

func spansOf(traces ptrace.Traces) iter.Seq[ptrace.Span] {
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
