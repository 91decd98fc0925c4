package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/otlpjson"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// These follow what the receiver takes from a folder.
var (
	// recordingName is given only by an engine or a profiler.
	recordingName = regexp.MustCompile(`(\.db(-wal|-shm|-journal)?|(\.trace|trace_view)\.json(\.gz)?|servingtrace-\d{8}T\d{6}Z_[^/\\]*|profiling_bs\d+_pl\d+\.json)$`)
	// readName is read too, but a user may well give it to an output.
	readName = regexp.MustCompile(`(trace\.json|\.json\.gz|servingtrace-[^/\\]*\.jsonl)$`)
)

// guard fails if path is one of inputs, or could be found as a recording in any
// folder: links can lead a search anywhere. existing is nil if there is no such file.
func guard(path string, existing fs.FileInfo, inputs []string) error {
	if recordingName.MatchString(path) {
		return fmt.Errorf("%s is named like a recording, which is never overwritten", path)
	}
	if existing == nil || existing.Size() == 0 {
		return nil
	}
	isInput := slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(existing, info)
	})
	isOTLP, isOwn, err := inspect(path, isInput)
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s is a recording: %w", path, err)
	case isOwn:
		return nil
	case isInput:
		return fmt.Errorf("%s is an input, which is never overwritten", path)
	case isOTLP, readName.MatchString(path):
		return fmt.Errorf("%s may be a recording, which is never overwritten", path)
	}
	return nil
}

// inspect reports whether a file is OTLP/JSON, and whether servingtrace wrote its first line or
// every line. A shell pattern can make an earlier output an input; the receiver skips it.
func inspect(path string, everyLine bool) (isOTLP, isOwn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, false, err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	if start, err := reader.Peek(otlpjson.StartSize); !otlpjson.Begins(start) {
		return false, false, ignoreEOF(err)
	}
	for {
		line, err := reader.ReadBytes('\n')
		if isOwn = len(line) == 0 || holdsOwnSpans(line); !isOwn || !everyLine || err != nil {
			return true, isOwn, ignoreEOF(err)
		}
	}
}

func holdsOwnSpans(line []byte) bool {
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
	if err != nil {
		return false
	}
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
