package otlpfile

import (
	"bufio"
	"errors"
	"io"
	"os"
	"regexp"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
)

// startSize is how much of a file is matched against opening.
const startSize = 256

var opening = regexp.MustCompile(`^\s*\{\s*"resource_?[Ss]pans"`)

// Is reports whether a file can be read, and begins as OTLP/JSON traces do.
func Is(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := bufio.NewReader(textfile.NewReader(file)).Peek(startSize) // A shorter file is matched as it is.
	return opening.Match(start)
}

// IsOwnOutput reports whether servingtrace wrote a file's first line, or every line.
func IsOwnOutput(path string, everyLine bool) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	if start, err := reader.Peek(startSize); !opening.Match(start) {
		return false, ignoreEOF(err)
	}
	for {
		line, err := reader.ReadBytes('\n')
		isOwn := len(line) == 0 || isOwnLine(line)
		if !isOwn || !everyLine || err != nil {
			return isOwn, ignoreEOF(err)
		}
	}
}

func isOwnLine(line []byte) bool {
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
	return err == nil && holdsOwnSpans(traces)
}

// holdsOwnSpans reports whether servingtrace made one of the spans, or passed it on.
func holdsOwnSpans(traces ptrace.Traces) bool {
	for _, rs := range traces.ResourceSpans().All() {
		for _, scope := range rs.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if scope.Scope().Name() == semconv.Scope || semconv.Flag(span.Attributes(), semconv.NativeSeen) {
					return true
				}
			}
		}
	}
	return false
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
