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
	engine   string
	files    []*file
	// hasNewFiles is whether a file has joined or moved since the last refresh.
	hasNewFiles bool

	// storedParts is what the store holds of it, and unsaved whether that may be out of date.
	storedParts state.Changes
	unsaved     bool

	// newest is the time of the newest record, and newestSeen when it was noticed.
	newest     int64
	newestSeen time.Time
	// silence is how long no newer record had come at the last look.
	silence time.Duration
	// reportedSilence is the silence that the last batch told of.
	reportedSilence time.Duration
	// idleWatermark is the watermark of a file that has been read to its end.
	idleWatermark int64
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
//
// The watermark of silent files runs on from the newest record, not from the
// wall clock, so that it also suits files stamped by another clock.
func (in *instance) refresh(began time.Time, settings *Settings) {
	in.hasNewFiles = false
	busy := false
	var newest, modified int64
	for _, f := range in.files {
		f.refresh(began, settings)
		busy = busy || errors.Is(f.err, source.ErrBusy)
		modified = max(modified, f.modified())
		if in.engine == "" {
			in.engine = f.engine
		}
		for _, s := range f.streams {
			if s.last.End > 0 {
				newest = max(newest, s.corrected(s.last.End))
			}
		}
	}
	if newest != in.newest && newest > 0 {
		seen := time.Now()
		if at := time.Unix(0, modified); in.newest == 0 && at.Before(seen) {
			seen = at
		}
		in.newest, in.newestSeen = newest, seen
		in.reportedSilence = 0
	}
	if !busy && in.newest > 0 {
		in.silence = began.Sub(in.newestSeen)
		in.idleWatermark = in.newest + int64(in.silence)
		if !settings.hurried {
			in.idleWatermark -= int64(settings.Lateness)
		}
	}
}

// anyCanRead reports whether there are records to read right away.
func (in *instance) anyCanRead() bool {
	if in.engine == "" {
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
	return in.inFlight || buffered || in.anyCanRead()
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
