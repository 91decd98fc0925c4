package otlpfile

import (
	"bufio"
	"os"
	"regexp"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// startSize is how much of a file is matched against opening.
const startSize = 256

var opening = regexp.MustCompile(`^\s*\{\s*"resource_?[Ss]pans"`)

// spanKeys matches OTLP/JSON of any signal, since spans may follow metrics in one file, and Tempo's and Jaeger's keys.
var spanKeys = regexp.MustCompile(`"(resource_?(?i:spans|metrics|logs)|scope_?[Ss]pans|instrumentationLibrarySpans)"\s*:\s*\[` +
	`|"operationName"\s*:`)

// IsText reports whether text that begins with head is one of the JSON forms that Read takes.
func IsText(head []byte) bool { return spanKeys.Match(head) }

// IsBinary reports whether a file that begins with head is one of the other forms.
func IsBinary(head []byte) bool { return isFramed(head) || isProtobuf(head) }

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
