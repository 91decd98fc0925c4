package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// file is one followed file and what is known of it.
type file struct {
	path   string
	source source.File

	process event.Process
	run     string
	engine  string
	// streams is nil until the file has been described.
	streams []*stream
	offset  time.Duration

	// described is when the file first said who wrote it.
	described time.Time
	stamps    []stamp
	// settled is whether two looks in a row gave the same stamps. One is not
	// enough: modification times are coarse.
	settled bool
	// err is why the file cannot be read as it stands.
	err error
	// gone is set once it was deleted or replaced by another recording.
	gone bool
}

// stamp changes when a file's content or permissions do. It is zero for a missing file.
type stamp struct {
	size     int64
	modified int64
	mode     fs.FileMode
}

func (f *file) readable() bool { return !f.gone && f.err == nil }

func (f *file) modified() (latest int64) {
	for _, s := range f.stamps {
		latest = max(latest, s.modified)
	}
	return latest
}

// refresh learns how far the file has grown, if it has changed.
func (f *file) refresh(now time.Time, settings *Settings) {
	if f.gone || !f.restamp() {
		return
	}
	description, err := f.source.Describe()
	if f.err = err; err != nil {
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
		if s.First != (source.Cursor{}) && s.First != description.Streams[i].First {
			f.gone = true
			return
		}
	}
	for i, s := range f.streams {
		s.First, s.last = description.Streams[i].First, description.Streams[i].Last
	}
	f.process, f.run, f.engine = description.Process, description.Run, description.Engine
	f.process.Side = cmp.Or(settings.Roles[f.process.Host], settings.Roles["*"], f.process.Side)
	f.offset = settings.ClockOffsets[f.process.Host]
}

// restamp reports whether the file must be looked into.
func (f *file) restamp() bool {
	paths := append([]string{f.path}, f.source.Companions()...)
	stamps := make([]stamp, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if err == nil {
			stamps[i] = stamp{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
		} else if i == 0 && errors.Is(err, fs.ErrNotExist) {
			f.gone = true
			return false
		}
	}
	same := slices.Equal(stamps, f.stamps)
	// A change of owner shows in no stamp.
	look := !same || !f.settled || errors.Is(f.err, fs.ErrPermission)
	f.stamps, f.settled = stamps, same
	return look
}

// isKinOf reports whether two files belong to one tree of processes.
func (f *file) isKinOf(other *file) bool {
	a, b := f.process, other.process
	if other.gone || f.run != other.run || a.Host != b.Host {
		return false
	}
	// The oldest profilers do not record the parent.
	return a.PID == b.PID || a.PID == b.Parent || a.Parent == b.PID || (a.Parent == 0 && b.Parent == 0)
}

// content is equal for two copies of one file.
type content struct {
	process     event.Process
	first, last source.Cursor
}

func (f *file) content() content {
	c := content{process: f.process}
	for _, s := range f.streams {
		if s.last != (source.Cursor{}) {
			c.first, c.last = s.First, s.last
		}
	}
	return c
}

func (f *file) drained() bool {
	return !slices.ContainsFunc(f.streams, func(s *stream) bool { return len(s.records) > 0 })
}

// isNewerThan compares the time of the last record, or for a file without any
// its modification time: a copy's own time says nothing of the recording's.
func (f *file) isNewerThan(other *file) bool {
	age := func(f *file) int64 { return cmp.Or(f.content().last.End, f.modified()) }
	return age(f) > age(other)
}
