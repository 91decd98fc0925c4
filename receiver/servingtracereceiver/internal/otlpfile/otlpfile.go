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

	"github.com/servingtrace/servingtrace/internal/otlpjson"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const byteOrderMark = "\uFEFF"

var (
	// Its spans were counted when it was made, and may have been moved since.
	errDerived  = fmt.Errorf("%w: it holds servingtrace's own output", source.ErrForeign)
	errNoNative = fmt.Errorf("%w: its OTLP/JSON holds no %s span", source.ErrForeign, semconv.NativeRequest)
)

// Is reports whether a file begins as OTLP/JSON traces do.
func Is(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, otlpjson.StartSize)
	n, _ := io.ReadFull(file, start) // A shorter file is matched as it is.
	return otlpjson.Begins(start[:n])
}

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
	err = eachObject(bufio.NewReader(file), func(line int64, text []byte, err error) bool {
		var traces ptrace.Traces
		if err == nil {
			traces, err = new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
		}
		if err != nil {
			skip(line, fmt.Errorf("%w OTLP/JSON: %.100s", source.ErrMalformed, err.Error()))
			return true
		}
		if derived = keepNative(traces); traces.SpanCount() > 0 {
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
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		if len(text) == 0 || (text[0] == '{' && (bytes.Contains(text, []byte(`pans"`)) || bytes.HasSuffix(bytes.TrimSpace(group), []byte("}")))) {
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

// keepNative removes every other span, and reports whether servingtrace made or saw any.
func keepNative(traces ptrace.Traces) (derived bool) {
	traces.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		rs.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			derived = derived || scope.Scope().Name() == semconv.Scope
			scope.Spans().RemoveIf(func(span ptrace.Span) bool {
				derived = derived || semconv.Flag(span.Attributes(), semconv.NativeSeen)
				return span.Name() != semconv.NativeRequest
			})
			return scope.Spans().Len() == 0
		})
		return rs.ScopeSpans().Len() == 0
	})
	return derived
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
