package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/group"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// missingGrace is how long a file that has vanished keeps its cursors: its volume
// may be mounted late, or its folder have been renamed.
const missingGrace = 10 * time.Minute

// file is one followed file and what is known of it.
type file struct {
	path     string
	source   source.File
	declared source.Declaration
	// number orders an instance's files, and names this one in the store.
	number int

	// These come from source.Description. streams is nil until there has been one.
	process      event.Process
	run          string
	engine       string
	hasScheduler bool
	isRank       bool
	setup        source.Setup
	worker       source.Worker
	streams      []*stream

	// rowsOfNoEngine is source.Description.RowsOfNoEngine.
	rowsOfNoEngine int

	// offset is added to its times. It differs from configuredOffset if it was stored
	// under other settings, until the processor has been told.
	offset, configuredOffset time.Duration
	// previous is the part before it in its series, or nil.
	previous *file
	// skip is the times that another recording covers. Events in it are not sent.
	skip overlap.Ranges
	// plannedSkip is what skip was when its records were last put in a batch.
	plannedSkip overlap.Ranges
	// recordedProcess is a trace's process as a recording knows it, or nil.
	recordedProcess *event.Process
	// skipOnceDescribed is set on a trace that was there at the start, until it has been read and passed over.
	skipOnceDescribed bool

	// described is when the file first said who wrote it.
	described time.Time
	// firstNewest is the time of its last record then.
	firstNewest int64
	// found is when it was first seen, and changed when its stamps last differed.
	found, changed time.Time
	foundAtStart   bool
	// unlisted is set on a stored file that no search of the paths has come upon. It counts as missing.
	unlisted bool
	// failingSince is when the file system began to refuse it, or zero.
	failingSince time.Time
	stamps       []stamp
	// settled is whether two looks in a row gave the same stamps. One is not
	// enough: modification times are coarse.
	settled bool
	// err is why the file cannot be read as it stands.
	err error
	// missing is when it was first found not to exist, or zero.
	missing time.Time
	// superseded is whether a later part was seen beside it, and accounted whether
	// it has since been sent whole or reported as lost.
	superseded, accounted bool
	// gone is set once it was deleted or replaced by another recording.
	gone bool
}

// stamp changes when a file's content or permissions do. It is zero for a missing file.
type stamp struct {
	size     int64
	modified int64
	mode     fs.FileMode
}

func newFile(path string, opened source.File) *file {
	return &file{path: path, source: opened, declared: opened.Declare()}
}

func (f *file) isTrace() bool { return f.declared.Kind == source.Trace }

func (f *file) exists() bool { return !f.gone && f.missing.IsZero() }

func (f *file) readable() bool { return f.exists() && f.err == nil }

func (f *file) modified() (latest int64) {
	for _, s := range f.stamps {
		latest = max(latest, s.modified)
	}
	return latest
}

// refresh learns how far the file has grown, if it has changed.
func (f *file) refresh(now time.Time, settings *Settings) {
	if f.gone || !f.restamp(now) {
		return
	}
	description, err := f.source.Describe()
	f.setError(err)
	if err != nil {
		f.settled = f.settled && !errors.Is(err, source.ErrBusy)
		return
	}
	if f.streams == nil {
		f.described = now
		for i := range description.Streams {
			f.streams = append(f.streams, &stream{file: f, index: i})
		}
	}
	for i, s := range f.streams {
		if s.first != (source.Cursor{}) && s.first != description.Streams[i].First {
			f.gone = true
			return
		}
	}
	for i, s := range f.streams {
		s.first, s.last = description.Streams[i].First, description.Streams[i].Last
		if f.skipOnceDescribed {
			s.skipToEnd()
		}
	}
	f.skipOnceDescribed = false
	if f.firstNewest == 0 {
		f.firstNewest = f.span().To
	}
	if !slices.ContainsFunc(f.streams, (*stream).hasUnread) {
		f.failingSince = time.Time{}
	}
	f.run = description.Run
	f.engine = description.Engine
	f.hasScheduler = description.HasScheduler
	f.isRank = description.IsRank
	f.rowsOfNoEngine = description.RowsOfNoEngine
	f.setup = description.Setup
	f.worker = description.Worker
	f.setProcess(*cmp.Or(f.recordedProcess, &description.Process), settings)
}

// setProcess also applies the settings for the process's host.
func (f *file) setProcess(process event.Process, settings *Settings) {
	f.process = process
	f.process.Side = cmp.Or(settings.Roles[f.process.Host], settings.Roles["*"], f.process.Side)
	offset, named := settings.ClockOffsets[f.process.Host]
	if !named {
		offset = settings.ClockOffsets["*"]
	}
	if f.offset == f.configuredOffset {
		f.offset = offset
	}
	f.configuredOffset = offset
}

// restamp reports whether the file must be looked into.
func (f *file) restamp(now time.Time) bool {
	paths := append([]string{f.path}, f.declared.Companions...)
	stamps := make([]stamp, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if f.unlisted {
			err = fs.ErrNotExist
		}
		if err == nil {
			stamps[i] = stamp{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
		} else if i == 0 && errors.Is(err, fs.ErrNotExist) {
			if f.missing.IsZero() {
				f.missing, f.settled = now, false
			}
			f.gone = f.firstRecord() == (source.Cursor{}) || now.Sub(f.missing) > missingGrace
			return false
		}
	}
	same := slices.Equal(stamps, f.stamps)
	// A change of owner shows in no stamp, nor does the end of a shortage of descriptors.
	look := !same || !f.settled || mayPass(f.err)
	if !same {
		f.changed = now
	}
	f.stamps = stamps
	f.settled = same
	f.missing = time.Time{}
	return look
}

// firstRecord returns the first record of the first stream that has one, or zero.
func (f *file) firstRecord() (first source.Cursor) {
	for _, s := range f.streams {
		first = cmp.Or(first, s.first)
	}
	return first
}

// span returns the recorded times of its first and its last record.
func (f *file) span() (span overlap.Range) {
	for _, s := range f.streams {
		if s.first.End > 0 {
			span = span.Join(overlap.Range{From: s.first.End, To: max(s.first.End, s.last.End)})
		}
	}
	return span
}

func (f *file) forGrouping() group.File {
	return group.File{Process: f.process, Run: f.run, Span: f.span(), Worker: f.worker, IsRank: f.isRank}
}

func (f *file) buffersEmpty() bool {
	return !slices.ContainsFunc(f.streams, func(s *stream) bool { return !s.isEmpty() })
}

// isNewerThan compares the time of the last record, or for a file without any
// its modification time: a copy's own time says nothing of the recording's.
func (f *file) isNewerThan(other *file) bool {
	return cmp.Or(f.span().To, f.modified()) > cmp.Or(other.span().To, other.modified())
}
