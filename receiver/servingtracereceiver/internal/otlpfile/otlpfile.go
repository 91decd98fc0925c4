// Package otlpfile reads a server's own request spans from a file of OTLP/JSON.
package otlpfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var (
	// Its spans were counted when it was made, and may have been moved since.
	errDerived  = fmt.Errorf("%w: it holds servingtrace's own output", source.ErrForeign)
	errNoNative = fmt.Errorf("%w: its OTLP/JSON holds no %s span", source.ErrForeign, semconv.NativeRequest)
)

// Read returns the llm_request spans of each object in a file. One that cannot
// be read is given to skip, with the line on which it begins.
func Read(path string, skip func(line int64, err error)) ([]ptrace.Traces, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var all []ptrace.Traces
	derived := false
	err = eachObject(bufio.NewReader(textfile.NewReader(file)), func(line int64, text []byte, err error) bool {
		var traces ptrace.Traces
		if err == nil {
			traces, err = new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
		}
		if err != nil {
			skip(line, fmt.Errorf("%w OTLP/JSON: %.100s", source.ErrMalformed, err.Error()))
			return true
		}
		derived = holdsOwnSpans(traces)
		keepRequestSpans(traces)
		if traces.SpanCount() > 0 {
			all = append(all, traces)
		}
		return !derived
	})
	switch {
	case err != nil:
		return nil, err
	case derived:
		return nil, errDerived
	case len(all) == 0:
		return nil, errNoNative
	}
	return all, nil
}

// eachObject visits objects that take a line each, or many. A brace in the first
// column begins one, so that a broken object costs no other.
func eachObject(reader *bufio.Reader, visit func(line int64, text []byte, err error) bool) error {
	var group []byte
	var began int64
	for line := int64(1); ; line++ {
		text, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		text = bytes.TrimPrefix(text, []byte(textfile.ByteOrderMark))
		if len(text) == 0 || beginsObject(text, group) {
			if !visitGroup(group, began, visit) || len(text) == 0 {
				return nil
			}
			group = group[:0]
		}
		if len(group) == 0 {
			began = line
		}
		group = append(group, text...)
	}
}

// beginsObject reports whether a line begins a top-level object, given the lines before it.
func beginsObject(line, before []byte) bool {
	if line[0] != '{' {
		return false
	}
	// The key is resourceSpans or resource_spans.
	return bytes.Contains(line, []byte(`pans"`)) || bytes.HasSuffix(bytes.TrimSpace(before), []byte("}"))
}

func visitGroup(group []byte, line int64, visit func(line int64, text []byte, err error) bool) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(group))
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return true
		}
		if more := visit(line, value, err); !more || err != nil {
			return more
		}
	}
}

// keepRequestSpans removes every span but the server's request spans.
func keepRequestSpans(traces ptrace.Traces) {
	traces.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		rs.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			scope.Spans().RemoveIf(func(span ptrace.Span) bool { return span.Name() != semconv.NativeRequest })
			return scope.Spans().Len() == 0
		})
		return rs.ScopeSpans().Len() == 0
	})
}

// Move shifts a span in time. It gets new ids, and leaves its caller's trace.
func Move(span ptrace.Span, by time.Duration) {
	if by == 0 {
		return
	}
	trace, id := span.TraceID(), span.SpanID()
	traceSum := sha256.Sum256(binary.AppendVarint(trace[:], int64(by)))
	spanSum := sha256.Sum256(binary.AppendVarint(id[:], int64(by)))
	span.SetTraceID(pcommon.TraceID(traceSum[:16]))
	span.SetSpanID(pcommon.SpanID(spanSum[:8]))
	span.SetParentSpanID(pcommon.SpanID{})
	span.SetStartTimestamp(span.StartTimestamp() + pcommon.Timestamp(by))
	span.SetEndTimestamp(span.EndTimestamp() + pcommon.Timestamp(by))
}
