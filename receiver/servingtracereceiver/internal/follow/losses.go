package follow

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var (
	errPartDeleted = fmt.Errorf("it was deleted, maybe with later parts, before its end was known to be read: %w", fs.ErrNotExist)
	errFileDeleted = fmt.Errorf("it was deleted or replaced before all of it was read: %w", fs.ErrNotExist)
)

// accountForParts reports each part that was deleted before it was known to have been
// sent whole, which only a later part shows. Parts go oldest first, so that also
// covers those that came and went while nobody looked.
func (f *Follower) accountForParts() {
	newest := map[string]int{}
	for _, known := range f.files {
		if d := known.declared; d.Part > newest[d.Series] && known.missing.IsZero() {
			newest[d.Series] = d.Part
		}
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			hasLaterPart := member.declared.Part > 0 && member.declared.Part < newest[member.declared.Series]
			if hasLaterPart && !member.accounted {
				in.accountForPart(member, f.observer)
			}
		}
	}
}

// accountForPart is given a part that has a later one, until it was sent whole or deleted.
func (in *instance) accountForPart(part *file, observer Observer) {
	deleted := !part.missing.IsZero()
	if !deleted && (!part.superseded || slices.ContainsFunc(part.streams, (*stream).hasUnsent)) {
		part.superseded = true // The next look finds its final size.
		return
	}
	if !part.superseded || slices.ContainsFunc(part.streams, (*stream).hasUnread) {
		observer.FileSkipped(part.path, errPartDeleted)
	}
	part.accounted = true
	in.unsaved = true
}

// reportUnknownEngine reports the files of an instance that ends before any record has shown its engine.
func (f *Follower) reportUnknownEngine(in *instance) {
	if in.engine != "" {
		return
	}
	for _, member := range in.files {
		if rows := member.rowsOfNoEngine; rows > 0 && member.err == nil {
			f.report(member.path, fmt.Errorf("%w: its %d rows are of no known engine; "+
				"does PROFILING_SYMBOLS_PATH name a file without the engine's own symbols?", source.ErrForeign, rows))
		}
	}
}

// writeDelay is the most by which a part is modified after its last record's time.
const writeDelay = int64(5 * time.Second)

// accountForMarks keeps a mark of deleted parts from being reported where the series was being
// followed: accountForParts then knows better what was lost.
func (f *Follower) accountForMarks() {
	for _, mark := range f.unassigned {
		if !errors.Is(mark.err, source.ErrDeleted) || f.reported[mark.path] != "" {
			continue
		}
		for _, known := range f.files {
			d := known.declared
			if d.Series != mark.declared.Series || d.Part > mark.declared.Part || known.streams == nil {
				continue
			}
			if grewUnseen := mark.modified() > known.span().To+writeDelay; d.Part < mark.declared.Part || !grewUnseen {
				f.reported[mark.path] = mark.err.Error()
			}
		}
	}
}

// dropGoneFiles forgets the files that were deleted, once the records read from them are sent.
func (in *instance) dropGoneFiles(observer Observer) {
	in.files = slices.DeleteFunc(in.files, func(f *file) bool {
		if !f.gone || !f.buffersEmpty() {
			return false
		}
		if in.engine != "" && !f.accounted && slices.ContainsFunc(f.streams, (*stream).hasUnread) {
			observer.FileSkipped(f.path, errFileDeleted)
		}
		in.unsaved = true
		return true
	})
}
