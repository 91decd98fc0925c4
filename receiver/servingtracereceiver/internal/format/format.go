// Package format is the table of input formats. A new format is a package that
// implements source.File, and one row here.
package format

import (
	"path/filepath"
	"regexp"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/recorder"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// Format is one row of the table. Its patterns are matched against a file's name.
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
	// hasContent, if set, must hold as well as the name.
	hasContent func(path string) bool
}

// Options is what the readers need besides a path.
type Options struct {
	Vocabulary vocabulary.Options
	Traces     *torch.Reader
}

var anyName = regexp.MustCompile(``)

// All lists the formats. The first that matches a file reads it.
var All = []*Format{
	{
		Description: "OTLP/JSON with " + semconv.NativeRequest + " spans",
		inFolder:    regexp.MustCompile(`\.jsonl?$`),
		whenNamed:   anyName,
		hasContent:  otlpfile.Is,
	},
	{
		Description: "torch profiler traces with steps",
		Open:        func(path string, o Options) source.File { return o.Traces.Open(path) },
		inFolder:    regexp.MustCompile(`(\.json\.gz|trace\.json|^trace_view\.json)$`),
		whenNamed:   regexp.MustCompile(`(?i)\.json$`),
		reserved:    regexp.MustCompile(`(\.trace|trace_view)\.json(\.gz)?$`),
	},
	{
		Description: "the recorder's servingtrace-*.jsonl files",
		Open:        func(path string, _ Options) source.File { return recorder.Open(path) },
		inFolder:    regexp.MustCompile(`^servingtrace-.*\.jsonl$`),
		reserved:    recorder.OwnName,
	},
	{
		Description: "ms_service_*.db files with rows of a supported engine",
		Open:        func(path string, o Options) source.File { return msprof.Open(path, o.Vocabulary) },
		inFolder:    regexp.MustCompile(`\.db$`),
		whenNamed:   anyName,
		companion:   regexp.MustCompile(`\.db-(wal|shm|journal)$`),
		reserved:    regexp.MustCompile(`\.db(-wal|-shm|-journal)?$`),
	},
	{
		// It is read only to say that its folder has yet to be analysed.
		Description: "Ascend's analysed *_ascend_pt folders",
		Open:        func(path string, o Options) source.File { return o.Traces.Open(path) },
		inFolder:    regexp.MustCompile(`^profiler_info`),
		hasContent:  torch.AwaitsAnalysis,
	},
}

// Of returns the first of some formats that reads a file, or nil. A named file is one that the user gave.
func Of(formats []*Format, path string, named bool) *Format {
	name := filepath.Base(path)
	for _, f := range formats {
		if matches(f.companion, name) {
			return nil
		}
		nameFits := matches(f.inFolder, name) || (named && matches(f.whenNamed, name))
		if nameFits && (f.hasContent == nil || f.hasContent(path)) {
			return f
		}
	}
	return nil
}

// Followed returns the formats that hold events. Only those can be read while they grow.
func Followed() (formats []*Format) {
	for _, f := range All {
		if f.Open != nil {
			formats = append(formats, f)
		}
	}
	return formats
}

// Reserves reports whether only this format's writer gives a file such a name.
func (f *Format) Reserves(path string) bool {
	return matches(f.reserved, filepath.Base(path))
}

// MayHold reports whether an existing file may be of this format: by its content
// where the format has a test for that, and otherwise by its name.
func (f *Format) MayHold(path string) bool {
	if f.hasContent != nil {
		return f.hasContent(path)
	}
	return matches(f.inFolder, filepath.Base(path))
}

func matches(pattern *regexp.Regexp, name string) bool {
	return pattern != nil && pattern.MatchString(name)
}
