package servingtracereceiver

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
)

// These functions tell a program which files ReadOnce reads, from the receiver's one table of formats.

// DescribeInputs lists the kinds of file that ReadOnce reads, for a message.
func DescribeInputs() string {
	var kinds []string
	for _, f := range slices.Backward(format.All) {
		kinds = append(kinds, f.Description)
	}
	last := len(kinds) - 1
	return strings.Join(kinds[:last], ", ") + ", or " + kinds[last]
}

// IsRecordingName reports whether only an engine or a profiler gives a file such a name.
func IsRecordingName(path string) bool {
	return slices.ContainsFunc(format.All, func(f *format.Format) bool { return f.Reserves(path) })
}

// MayBeInput reports whether an existing file has the name or the content of an input.
func MayBeInput(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && isInput(path, false)
}

// isInput is also true of a file that cannot be told.
func isInput(path string, named bool) bool {
	id, err := format.Identify(context.Background(), path, named)
	return err != nil || id.Format != nil || id.IsArchive
}

// IsOwnOutput reports whether a file holds spans that servingtrace wrote, which ReadOnce skips.
// It goes by the first line, unless everyLine is set.
func IsOwnOutput(path string, everyLine bool) (bool, error) {
	return otlpfile.IsOwnOutput(path, everyLine)
}

// FoundFile is a file that Search came upon, or a path that it could not search.
type FoundFile struct {
	// Path ends in the name under which the file was found, which may be that of a link.
	Path string
	// IsInput is whether ReadOnce would try to read it.
	IsInput bool
	Err     error
}

// Search returns the files at or below a path, as ReadOnce searches it.
func Search(path string) (files []FoundFile) {
	discover.New([]string{path}).Find(time.Now(), func(found discover.Found) {
		if found.Err != nil {
			files = append(files, FoundFile{Path: found.Path, Err: found.Err})
			return
		}
		files = append(files, FoundFile{Path: found.ListedAs, IsInput: isInput(found.Path, found.Named)})
	})
	return files
}
