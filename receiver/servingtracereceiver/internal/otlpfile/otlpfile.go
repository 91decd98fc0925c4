// Package otlpfile reads a server's own request spans from the files in which collectors
// and back ends keep spans: OTLP as JSON or protobuf, and Jaeger's and Tempo's downloads.
package otlpfile

import (
	"bufio"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// A batch goes out once it has batchSpans spans, or they took batchBytes in the file.
const (
	batchSpans = 256
	batchBytes = 1 << 20
)

var (
	// Its spans were counted when it was made, and may have been moved since.
	errDerived  = fmt.Errorf("%w: it holds servingtrace's own output", source.ErrForeign)
	errNoNative = fmt.Errorf("%w: it holds no %s span; start vLLM with --otlp-traces-endpoint",
		source.ErrForeign, semconv.NativeRequest)
	errNoTimes = fmt.Errorf("%w: a request's span lacks its start or its end, or ends before it starts", source.ErrMalformed)
)

// Sink takes what Read finds.
type Sink struct {
	// Take owns the batch. Its error ends the reading.
	Take func(ptrace.Traces) error
	// Skip is told of a record that cannot be read, with its line, or in a binary file its number.
	Skip func(position int64, err error)
}

// reader gathers request spans into batches.
type reader struct {
	sink Sink
	// position is the line or the number of the record being read.
	position int64
	// gathered holds the OTLP/JSON that is still to be decoded into batch.
	gathered           gathered
	batch              ptrace.Traces
	spans, size        int
	found, own, broken bool
	// err ends the reading.
	err error
}

// Read gives the request spans in a file's content to sink, in batches. Its memory does not grow with
// the file. After an error, the spans before the fault have been given.
func Read(content io.Reader, sink Sink) error {
	r := &reader{sink: sink, batch: ptrace.NewTraces()}
	buffered := bufio.NewReaderSize(content, bufferSize)
	head, _ := buffered.Peek(bufferSize) // A fault shows again when the reading gets there.
	var err error
	switch {
	case isFramed(head):
		err = r.readRecords(buffered, nextFrame)
	case isProtobuf(head):
		err = r.readRecords(buffered, nextField)
	default:
		err = r.readJSON(buffered)
	}
	r.decodeGathered()
	r.flush()
	switch {
	case r.err != nil:
		return r.err
	case err != nil:
		return err
	case r.own && r.found:
		return fmt.Errorf("%w in part, and that part is left out", errDerived)
	case r.own:
		return errDerived
	case !r.found && r.broken:
		return fmt.Errorf("no %s span could be read from it", semconv.NativeRequest)
	case !r.found:
		return errNoNative
	}
	return nil
}

func (r *reader) skip(position int64, err error) {
	r.broken = true
	r.sink.Skip(position, err)
}

func malformed(err error) error {
	return fmt.Errorf("%w spans: %.100s", source.ErrMalformed, err.Error())
}

// add moves the request spans of a record of some size into the batch.
func (r *reader) add(traces ptrace.Traces, size int) {
	traces.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		rs.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			r.own = r.own || scope.Scope().Name() == semconv.Scope
			scope.Spans().RemoveIf(func(span ptrace.Span) bool { return !r.keeps(span) })
			return scope.Spans().Len() == 0
		})
		return rs.ScopeSpans().Len() == 0
	})
	if count := traces.SpanCount(); count > 0 {
		r.spans += count
		r.size += size
		traces.ResourceSpans().MoveAndAppendTo(r.batch.ResourceSpans())
	}
	if r.spans >= batchSpans || r.size >= batchBytes {
		r.flush()
	}
}

func (r *reader) keeps(span ptrace.Span) bool {
	switch {
	case engine.OfRequestSpan(span) == nil:
		return engine.PartOf(span) != engine.NoPart && event.HasTimes(span)
	case semconv.Flag(span.Attributes(), semconv.NativeSeen):
		r.own = true
		return false
	case !event.HasTimes(span):
		r.skip(r.position, errNoTimes)
		return false
	}
	r.found = true
	return true
}

func (r *reader) flush() {
	if r.spans > 0 && r.err == nil {
		r.err = r.sink.Take(r.batch)
	}
	r.batch, r.spans, r.size = ptrace.NewTraces(), 0, 0
}

// isOver reports whether to read no further. A file that begins with servingtrace's own output is an export.
func (r *reader) isOver() bool {
	return r.err != nil || (r.own && !r.found && r.gathered.isEmpty())
}
