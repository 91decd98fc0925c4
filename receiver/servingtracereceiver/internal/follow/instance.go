package follow

import (
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// instance is the files of one engine, which advance together. It is one
// sender of batches.
type instance struct {
	// header is that of the last batch planned.
	header event.Header
	// inFlight is whether the sink has yet to take that batch.
	inFlight bool
	// tellsOfStep is whether that batch holds only the word that a clock has stepped.
	tellsOfStep bool
	engine      string
	files       []*file
	// hasNewFiles is whether a file has joined or moved since the last refresh.
	hasNewFiles bool

	// storedParts is what the store holds of it, and unsaved whether that may be out of date.
	storedParts state.Changes
	unsaved     bool

	// newest is the latest time of the files' last records, believed or not.
	newest int64
	// extent sums the positions of those records, and grew is when it was last seen to change.
	extent int64
	grew   time.Time
	// looked is the time of the last look that saw every file, and silence how long nothing had come by then.
	looked  time.Time
	silence time.Duration
	// reportedSilence is the silence that the last batch told of.
	reportedSilence time.Duration
	// clock is the latest time that was read and is believed, and clockSeen when its record was noticed.
	clock     int64
	clockSeen time.Time
	// paused is whether it waits for a file that cannot be read.
	paused bool
}

func (in *instance) streams() iter.Seq[*stream] {
	return func(yield func(*stream) bool) {
		for _, f := range in.files {
			for _, s := range f.streams {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// refresh looks at the files. Nothing that was on disk at began is missed.
func (in *instance) refresh(began time.Time, settings *Settings) {
	if in.hasNewFiles {
		in.linkParts()
	}
	in.hasNewFiles = false
	busy := false
	var newest, modified, extent int64
	for _, f := range in.files {
		f.refresh(began, settings)
		busy = busy || errors.Is(f.err, source.ErrBusy)
		modified = max(modified, f.modified())
		if in.engine == "" {
			in.engine = f.engine
		}
		for _, s := range f.streams {
			extent += s.last.Position
			if s.last.End > 0 {
				newest = max(newest, s.corrected(s.last.End))
			}
		}
	}
	if newest > 0 && (newest != in.newest || extent > in.extent) {
		in.grew = time.Now()
		if at := time.Unix(0, modified); in.newest == 0 && at.Before(in.grew) {
			in.grew = at
		}
		in.newest = newest
		in.reportedSilence = 0
	}
	in.extent = extent
	if !busy && in.newest > 0 {
		in.looked, in.silence = began, began.Sub(in.grew)
	}
}

// anyCanRead reports whether there are records to read right away.
func (in *instance) anyCanRead() bool {
	if in.engine == "" || in.paused {
		return false
	}
	for s := range in.streams() {
		if s.canRead() {
			return true
		}
	}
	return false
}

// hasUnsent reports whether any record has yet to be sent.
func (in *instance) hasUnsent() bool {
	buffered := slices.ContainsFunc(in.files, func(f *file) bool { return !f.buffersEmpty() })
	return in.inFlight || buffered || in.anyCanRead() || in.firstStep() != nil
}

// lag returns how many positions are still to be sent, and how far back in time the oldest lies.
func (in *instance) lag() (positions int64, behind time.Duration) {
	for s := range in.streams() {
		if in.engine != "" && s.file.readable() && s.hasUnsent() {
			positions += s.last.Position - s.sent.Position
			from := max(s.corrected(s.sent.End), s.corrected(s.first.End), in.header.Watermark)
			behind = max(behind, time.Duration(in.newest-from)+in.silence)
		}
	}
	return positions, behind
}
