package event

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A batch is one ResourceSpans. Its first scope holds a single span with the
// header. Each further scope holds one process's events, a span for each.
const (
	scopeName    = "servingtrace/events"
	scopeVersion = "1"
	headerName   = "batch"

	keyInstance  = "instance"
	keySender    = "sender"
	keyShared    = "shared"
	keySequence  = "sequence"
	keyWatermark = "watermark"
	keyShift     = "shift"
	keyEvents    = "events"

	keyHost   = "host"
	keyPID    = "pid"
	keyParent = "parent"
	keySide   = "side"
	keyRank   = "rank"

	keyName    = "name"
	keyRole    = "role"
	keyThread  = "thread"
	keyMembers = "members"
	keyDetails = "details"
)

// IsBatch reports whether the spans are engine events.
func IsBatch(rs ptrace.ResourceSpans) bool {
	return rs.ScopeSpans().Len() > 0 && rs.ScopeSpans().At(0).Scope().Name() == scopeName
}

// Encode returns the batch as OTLP. It keeps the order of each process's events.
func (b *Batch) Encode() ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	b.Resource.CopyTo(rs.Resource().Attributes())
	sum := sha256.Sum256(fmt.Append(nil, b.Sender, " ", b.Sequence))
	traceID := pcommon.TraceID(sum[:16])
	var serial uint64
	newSpan := func(spans ptrace.SpanSlice) ptrace.Span {
		serial++
		var id pcommon.SpanID
		binary.BigEndian.PutUint64(id[:], serial)
		span := spans.AppendEmpty()
		span.SetTraceID(traceID)
		span.SetSpanID(id)
		return span
	}

	b.encodeHeader(newSpan(newScope(rs).Spans()))
	streams := map[*Process]ptrace.SpanSlice{}
	for i := range b.Events {
		e := &b.Events[i]
		spans, ok := streams[e.Process]
		if !ok {
			scope := newScope(rs)
			e.Process.encode(scope.Scope().Attributes())
			spans = scope.Spans()
			streams[e.Process] = spans
		}
		e.encode(newSpan(spans))
	}
	return traces
}

func newScope(rs ptrace.ResourceSpans) ptrace.ScopeSpans {
	scope := rs.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(scopeName)
	scope.Scope().SetVersion(scopeVersion)
	return scope
}

func (b *Batch) encodeHeader(span ptrace.Span) {
	span.SetName(headerName)
	attrs := span.Attributes()
	attrs.PutStr(keyInstance, b.Instance)
	attrs.PutStr(keySender, b.Sender)
	attrs.PutBool(keyShared, b.Shared)
	attrs.PutInt(keySequence, b.Sequence)
	attrs.PutInt(keyWatermark, b.Watermark)
	attrs.PutInt(keyShift, b.Shift)
	attrs.PutInt(keyEvents, int64(len(b.Events)))
}

func (p *Process) encode(attrs pcommon.Map) {
	attrs.PutStr(keyHost, p.Host)
	attrs.PutInt(keyPID, p.PID)
	attrs.PutInt(keyParent, p.Parent)
	attrs.PutStr(keyRank, p.Rank)
	attrs.PutStr(keySide, p.Side)
}

func (e *Event) encode(span ptrace.Span) {
	span.SetName(e.Kind.String())
	span.SetStartTimestamp(pcommon.Timestamp(e.Start))
	span.SetEndTimestamp(pcommon.Timestamp(e.End))
	attrs := span.Attributes()
	attrs.EnsureCapacity(3 + len(e.Figures))
	if e.Name != "" {
		attrs.PutStr(keyName, e.Name)
	}
	if e.Role != Anywhere {
		attrs.PutInt(keyRole, int64(e.Role))
	}
	if e.Thread != 0 {
		attrs.PutInt(keyThread, e.Thread)
	}
	if len(e.Members) > 0 {
		attrs.PutEmptyBytes(keyMembers).FromRaw(e.Members)
	}
	for _, r := range e.Figures {
		attrs.PutDouble(figureNames[r.Figure], r.Value)
	}
	if e.Details != nil {
		e.Details.encode(attrs.PutEmptyMap(keyDetails))
	}
}
