// Package format is the table of input formats. A new format is a package that
// implements source.File, and one row here.
package format

import (
	"path/filepath"
	"regexp"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/recorder"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// Format is one row of the table. Its patterns are matched against a file's name.
// A collector goes by those alone, since it finds a file before anything is in it.
type Format struct {
	// Description names such files in a message.
	Description string
	// Open does not touch the disk. It is nil for a format that holds finished spans and no events.
	Open func(path string, options Options) source.File

	// inFolder matches the files that a search of a folder takes.
	inFolder *regexp.Regexp
	// whenNamed matches further files, which are taken only if the user names them.
	whenNamed *regexp.Regexp
	// companion matches files that are read as part of another file, and never alone.
	companion *regexp.Regexp
	// reserved matches names that only an engine or a profiler gives.
	reserved *regexp.Regexp
	// onlyIf, if set, must hold as well as the name.
	onlyIf func(path string) bool
	// hasContent tells a finished file, whatever its name.
	hasContent func(head) bool
}

// Options is what the readers need besides a path.
type Options struct {
	Vocabulary vocabulary.Options
	Traces     *torch.Reader
}

var anyName = regexp.MustCompile(``)

// All lists the formats. The first that matches a file reads it.
var All = []*Format{Spans, Trace, Recorder, Database, rawAscend}

// The formats.
var (
	Spans = &Format{
		Description: "OTLP or Jaeger files with " + semconv.NativeRequest + " spans",
		hasContent:  holdsSpans,
	}
	Trace = &Format{
		Description: "torch profiler traces with steps",
		Open:        func(path string, o Options) source.File { return o.Traces.Open(path) },
		inFolder:    regexp.MustCompile(`(\.json\.gz|trace\.json|^trace_view\.json)$`),
		whenNamed:   regexp.MustCompile(`(?i)\.json$`),
		reserved:    regexp.MustCompile(`(\.trace|trace_view)\.json(\.gz)?$`),
		hasContent:  holdsTrace,
	}
	Recorder = &Format{
		Description: "the recorder's servingtrace-*.jsonl files",
		Open:        func(path string, _ Options) source.File { return recorder.Open(path) },
		inFolder:    regexp.MustCompile(`^servingtrace-.*(\.jsonl|-\d+\.deleted)$`),
		reserved:    recorder.OwnName,
		hasContent:  holdsRecorderLines,
	}
	Database = &Format{
		Description: "ms_service_*.db files with rows of a supported engine (ascend_service_profiler_*.db only adds to those)",
		Open:        openDatabase,
		inFolder:    regexp.MustCompile(`\.db$`),
		whenNamed:   anyName,
		companion:   regexp.MustCompile(`\.db-(wal|shm|journal)$`),
		reserved:    regexp.MustCompile(`\.db(-wal|-shm|-journal)?$`),
		hasContent:  head.isDatabase,
	}
	// rawAscend is read only to say that its folder has yet to be analysed.
	rawAscend = &Format{
		Description: "Ascend's analysed *_ascend_pt folders",
		Open:        func(path string, o Options) source.File { return o.Traces.Open(path) },
		inFolder:    regexp.MustCompile(`^profiler_info`),
		onlyIf:      torch.AwaitsAnalysis,
	}
)

func openDatabase(path string, o Options) source.File {
	if msprof.OperatorsName.MatchString(filepath.Base(path)) {
		return msprof.OpenOperators(path)
	}
	return msprof.Open(path, o.Vocabulary)
}

// Of returns the format that a file's name stands for, or nil. A named file is one that the user gave.
func Of(path string, named bool) *Format {
	name := filepath.Base(path)
	for _, f := range All {
		if matches(f.companion, name) {
			return nil
		}
		nameFits := matches(f.inFolder, name) || (named && matches(f.whenNamed, name))
		if nameFits && (f.onlyIf == nil || f.onlyIf(path)) {
			return f
		}
	}
	return nil
}

// Reserves reports whether only this format's writer gives a file such a name.
func (f *Format) Reserves(path string) bool {
	return matches(f.reserved, filepath.Base(path))
}

func matches(pattern *regexp.Regexp, name string) bool {
	return pattern != nil && pattern.MatchString(name)
}
