package follow

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// accountForParts reports each part that was deleted before it was known to have been
// sent whole, which only a later part shows. Parts go oldest first, so that also
// covers those that came and went while nobody looked.
func (f *Follower) accountForParts() {
	newest := map[string]int{}
	for _, known := range f.files {
		if series, number := known.part(); number > newest[series] && known.missing.IsZero() {
			newest[series] = number
		}
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			if series, number := member.part(); member.accounted || number == 0 || number >= newest[series] {
				continue
			}
			deleted := !member.missing.IsZero()
			if !deleted && (!member.superseded || slices.ContainsFunc(member.streams, (*stream).owes)) {
				member.superseded = true // The next look finds its final size.
				continue
			}
			if !member.superseded || slices.ContainsFunc(member.streams, (*stream).behind) {
				f.observer.FileSkipped(member.path, fmt.Errorf("it was deleted, maybe with later parts, before its end was known to be read: %w", fs.ErrNotExist))
			}
			member.accounted, in.unsaved = true, true
		}
	}
}

func (f *file) part() (series string, number int) {
	if part, ok := f.source.(source.Part); ok {
		return part.Part()
	}
	return "", 0
}

// dropGoneFiles forgets the files that were deleted, once the records read from them are sent.
func (in *instance) dropGoneFiles(observer Observer) {
	in.files = slices.DeleteFunc(in.files, func(f *file) bool {
		if !f.gone || !f.drained() {
			return false
		}
		if in.engine != "" && !f.accounted && slices.ContainsFunc(f.streams, (*stream).behind) {
			observer.FileSkipped(f.path, fmt.Errorf("it was deleted or replaced before all of it was read: %w", fs.ErrNotExist))
		}
		in.unsaved = true
		return true
	})
}
