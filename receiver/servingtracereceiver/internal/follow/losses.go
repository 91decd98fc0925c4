package follow

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// notePart reports the parts before a new one that came and went while nobody looked.
func (f *Follower) notePart(found *file, isNew bool) {
	part, ok := found.source.(source.Part)
	if !ok || f.settings.Once {
		return
	}
	series, number := part.Part()
	last := f.lastParts[series]
	if isNew && last > 0 && number > last+1 {
		f.observer.FileSkipped(series+"*", fmt.Errorf("parts %d to %d were deleted unread, or could not be written: %w", last+1, number-1, fs.ErrNotExist))
	}
	f.lastParts[series] = max(last, number)
}

// dropGoneFiles forgets the files that were deleted, once the records read from them are sent.
func (in *instance) dropGoneFiles(observer Observer) {
	in.files = slices.DeleteFunc(in.files, func(f *file) bool {
		if !f.gone || !f.drained() {
			return false
		}
		if in.engine != "" && slices.ContainsFunc(f.streams, func(s *stream) bool { return s.read.Position < s.last.Position }) {
			observer.FileSkipped(f.path, fmt.Errorf("it was deleted or replaced before all of it was read: %w", fs.ErrNotExist))
		}
		in.unsaved = true
		return true
	})
}
