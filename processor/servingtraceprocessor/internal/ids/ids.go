// Package ids derives trace and span ids from what the files say, so that a
// replay gives the same spans again.
package ids

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"regexp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Ref names a span.
type Ref struct {
	Trace pcommon.TraceID
	Span  uint64
}

// SpanID returns the span's id.
func (r Ref) SpanID() (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], r.Span)
	return id
}

// MarshalBinary returns the form in which it is stored: the trace id, then the span id.
func (r Ref) MarshalBinary() ([]byte, error) {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, refSize), r.Trace[:]...), r.Span), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (r *Ref) UnmarshalBinary(data []byte) error {
	if len(data) != refSize {
		return errors.New("a span's reference has the wrong size")
	}
	r.Trace, r.Span = pcommon.TraceID(data[:16]), binary.BigEndian.Uint64(data[16:])
	return nil
}

const refSize = 16 + 8

// Child returns the n-th span under r, from 1. Roots are hashes, so counting on
// from them keeps span ids unique across traces, as Jaeger's links need.
func (r Ref) Child(n int) Ref {
	return Ref{Trace: r.Trace, Span: r.Span + uint64(n)}
}

// Of returns the name of a span.
func Of(span ptrace.Span) Ref {
	id := span.SpanID()
	return Ref{Trace: span.TraceID(), Span: binary.BigEndian.Uint64(id[:])}
}

// Under returns the span of some kind that is added under a span of another's making.
func (r Ref) Under(kind string) Ref {
	return Ref{Trace: r.Trace, Span: Source{}.hash(kind, string(r.Trace[:]), "", int64(r.Span), 0).Span}
}

var unique = regexp.MustCompile(`(?i)[0-9a-f]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// IsGlobal reports whether an id is random enough not to recur in another pod or run.
func IsGlobal(id string) bool {
	return unique.MatchString(id)
}

// Source makes the ids of one recording.
type Source struct {
	// Shift is how far the recording was moved. A moved copy must not merge with the original.
	Shift int64
}

// GlobalTrace returns the trace of a call that its id alone identifies.
func (s Source) GlobalTrace(id string) pcommon.TraceID {
	return s.hash("call", id, "", 0, 0).Trace
}

// LocalTrace returns the trace of a call whose id may recur.
func (s Source) LocalTrace(id, host string, began int64) pcommon.TraceID {
	return s.hash("call", id, host, began, 0).Trace
}

// Request returns the span of a request in a trace.
func (s Source) Request(in pcommon.TraceID, id, host string, began int64) Ref {
	return Ref{Trace: in, Span: s.hash("request", id, host, began, 0).Span}
}

// Step returns the root of a step's trace.
func (s Source) Step(host string, pid, began int64) Ref {
	return s.hash("step", "", host, began, pid)
}

// OfRank names a span of one rank, by the span's name and a time.
func (s Source) OfRank(name, host string, pid, at int64) Ref {
	return s.hash(name, "", host, at, pid)
}

func (s Source) hash(kind, id, host string, at, pid int64) Ref {
	data := make([]byte, 0, 192)
	for _, text := range [...]string{kind, id, host} {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	for _, number := range [...]int64{at, pid, s.Shift} {
		data = binary.AppendVarint(data, number)
	}
	sum := sha256.Sum256(data)
	return Ref{Trace: pcommon.TraceID(sum[:16]), Span: binary.BigEndian.Uint64(sum[16:])}
}

// ParseTraceParent returns the span that a W3C traceparent names. If the caller was not
// sampled its span is never sent, so only the trace is set.
func ParseTraceParent(header string) (ref Ref, ok bool) {
	carrier := propagation.MapCarrier{"traceparent": header}
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	var span trace.SpanID
	if parent.IsSampled() {
		span = parent.SpanID()
	}
	return Ref{Trace: pcommon.TraceID(parent.TraceID()), Span: binary.BigEndian.Uint64(span[:])}, parent.IsValid()
}
