package event

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A batch is one ResourceSpans with one scope. Its first span is the header. Each
// further span holds one process's events, packed: as spans of their own they
// would cost as much as the traces that are derived from them.
const (
	scopeName    = "servingtrace/events"
	scopeVersion = "3"
	headerName   = "batch"
	eventsName   = "events"

	keyInstance  = "instance"
	keySender    = "sender"
	keyShared    = "shared"
	keySequence  = "sequence"
	keyWatermark = "watermark"
	keyShift     = "shift"
	keyEvents    = "events"
	keyReceiver  = "receiver"
	keyRereading = "rereading"

	keyHost   = "host"
	keyPID    = "pid"
	keyParent = "parent"
	keySide   = "side"
	keyRank   = "rank"

	keyStepEnd           = "step_end"
	keyMemberCounts      = "member_counts"
	keyShortestPause     = "shortest_pause"
	keyRepeatsArrivals   = "repeats_arrivals"
	keyMaxListedIDLength = "max_listed_id_length"
	keyRecordsYields     = "records_yields"
	keyUnmarkedEnds      = "unmarked_ends"
	keyRequeues          = "requeues"
	keyRanksRepeat       = "ranks_repeat"

	keyPacked  = "packed"
	keyDetails = "details"
)

// IsBatch reports whether the spans are engine events.
func IsBatch(rs ptrace.ResourceSpans) bool {
	return rs.ScopeSpans().Len() > 0 && rs.ScopeSpans().At(0).Scope().Name() == scopeName
}

// Encode returns the batch as OTLP. It keeps the order of the events.
func (b *Batch) Encode() ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	b.Resource.CopyTo(rs.Resource().Attributes())
	scope := rs.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(scopeName)
	scope.Scope().SetVersion(scopeVersion)
	sum := sha256.Sum256(fmt.Append(nil, b.Sender, " ", b.Sequence))
	newSpan := func(name string) ptrace.Span {
		span := scope.Spans().AppendEmpty()
		var id pcommon.SpanID
		binary.BigEndian.PutUint64(id[:], uint64(scope.Spans().Len()))
		span.SetTraceID(pcommon.TraceID(sum[:16]))
		span.SetSpanID(id)
		span.SetName(name)
		return span
	}

	b.encodeHeader(newSpan(headerName).Attributes())
	for rest := b.Events; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Process == rest[0].Process {
			count++
		}
		encodeEvents(newSpan(eventsName), rest[:count])
		rest = rest[count:]
	}
	return traces
}

func (b *Batch) encodeHeader(attrs pcommon.Map) {
	attrs.PutStr(keyInstance, b.Instance)
	attrs.PutStr(keySender, b.Sender)
	attrs.PutBool(keyShared, b.Shared)
	attrs.PutInt(keySequence, b.Sequence)
	attrs.PutInt(keyWatermark, b.Watermark)
	attrs.PutInt(keyShift, b.Shift)
	attrs.PutStr(keyReceiver, b.Origin.Receiver)
	attrs.PutStr(keyRereading, b.Origin.Rereading)
	attrs.PutInt(keyEvents, int64(len(b.Events)))
}

func (p *Process) encode(attrs pcommon.Map) {
	attrs.PutStr(keyHost, p.Host)
	attrs.PutInt(keyPID, p.PID)
	attrs.PutInt(keyParent, p.Parent)
	attrs.PutStr(keyRank, p.Rank)
	attrs.PutStr(keySide, p.Side)
	attrs.PutInt(keyStepEnd, int64(p.Traits.StepEnd))
	attrs.PutInt(keyMemberCounts, int64(p.Traits.MemberCounts))
	attrs.PutInt(keyShortestPause, int64(p.Traits.ShortestPause))
	attrs.PutBool(keyRepeatsArrivals, p.Traits.RepeatsArrivals)
	attrs.PutInt(keyMaxListedIDLength, int64(p.Traits.MaxListedIDLength))
	attrs.PutBool(keyRecordsYields, p.Traits.RecordsYields)
	attrs.PutBool(keyUnmarkedEnds, p.Traits.UnmarkedEnds)
	attrs.PutBool(keyRequeues, p.Traits.Requeues)
	attrs.PutBool(keyRanksRepeat, p.Traits.RanksRepeat)
}

// encodeEvents fills a span with the events of one process.
func encodeEvents(span ptrace.Span, events []Event) {
	span.SetStartTimestamp(pcommon.Timestamp(min(events[0].End, events[len(events)-1].End)))
	span.SetEndTimestamp(pcommon.Timestamp(max(events[0].End, events[len(events)-1].End)))
	events[0].Process.encode(span.Attributes())
	details := span.Attributes().PutEmptySlice(keyDetails)
	packed := span.Attributes().PutEmptyBytes(keyPacked)
	packed.EnsureCapacity(usualSize(events))
	var last *Members
	var one []byte
	for i := range events {
		one = events[i].pack(one[:0], last)
		last = cmp.Or(events[i].Members, last)
		packed.Append(one...)
		if d := events[i].Details; d != nil {
			d.encode(details.AppendEmpty().SetEmptyMap())
		}
	}
}
