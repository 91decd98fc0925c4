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

// missingGrace is how long a file that has vanished keeps its cursors: its volume
// may be mounted late, or its folder have been renamed.
const missingGrace = 10 * time.Minute

// file is one followed file and what is known of it.
type file struct {
	path   string
	source source.File

	process event.Process
	run     string
	engine  string
	// schedules is as in source.Description.
	schedules bool
	// leaves is the times that a rival recording gives in its place, and plannedLeaves
	// what that was when the last batch was planned.
	leaves, plannedLeaves stretch
	// streams is nil until the file has been described.
	streams []*stream
	offset  time.Duration
	// known is a profile's process as a recording knows it, or nil.
	known *event.Process
	// skip is set on a profile that was there at the start, until it has been read and passed over.
	skip bool

	// described is when the file first said who wrote it.
	described time.Time
	stamps    []stamp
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

func (f *file) readable() bool { return !f.gone && f.missing.IsZero() && f.err == nil }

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
	f.err = err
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
		if s.First != (source.Cursor{}) && s.First != description.Streams[i].First {
			f.gone = true
			return
		}
	}
	for i, s := range f.streams {
		s.First, s.last = description.Streams[i].First, description.Streams[i].Last
		if f.skip {
			s.skipToEnd()
		}
	}
	f.run, f.engine, f.skip = description.Run, description.Engine, false
	f.schedules = description.Schedules
	f.place(*cmp.Or(f.known, &description.Process), settings)
}

// place applies the settings for the process's host.
func (f *file) place(process event.Process, settings *Settings) {
	f.process = process
	f.process.Side = cmp.Or(settings.Roles[f.process.Host], settings.Roles["*"], f.process.Side)
	var named bool
	if f.offset, named = settings.ClockOffsets[f.process.Host]; !named {
		f.offset = settings.ClockOffsets["*"]
	}
}

// restamp reports whether the file must be looked into.
func (f *file) restamp(now time.Time) bool {
	paths := append([]string{f.path}, f.source.Companions()...)
	stamps := make([]stamp, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if err == nil {
			stamps[i] = stamp{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
		} else if i == 0 && errors.Is(err, fs.ErrNotExist) {
			if f.missing.IsZero() {
				f.missing, f.settled = now, false
			}
			f.gone = f.content().first == (source.Cursor{}) || now.Sub(f.missing) > missingGrace
			return false
		}
	}
	same := slices.Equal(stamps, f.stamps)
	// A change of owner shows in no stamp, nor does the end of a shortage of descriptors.
	_, passing := errors.AsType[*fs.PathError](f.err)
	look := !same || !f.settled || passing
	f.stamps, f.settled, f.missing = stamps, same, time.Time{}
	return look
}

// isKinOf reports whether two files belong to one tree of processes.
func (f *file) isKinOf(other *file) bool {
	a, b := f.process, other.process
	if other.gone || !other.missing.IsZero() || f.run != other.run || a.Host != b.Host {
		return false
	}
	// The oldest profilers do not record the parent.
	return a.PID == b.PID || a.PID == b.Parent || a.Parent == b.PID || (a.Parent == 0 && b.Parent == 0)
}

// content is equal for two copies of one file, however far each reaches.
type content struct {
	host  string
	pid   int64
	first source.Cursor
}

func (f *file) content() content {
	c := content{host: f.process.Host, pid: f.process.PID}
	for _, s := range f.streams {
		c.first = cmp.Or(c.first, s.First)
	}
	return c
}

// newest returns the time of its last record, and how many it holds.
func (f *file) newest() (end, records int64) {
	for _, s := range f.streams {
		end, records = max(end, s.last.End), records+s.last.Position
	}
	return end, records
}

func (f *file) drained() bool {
	return !slices.ContainsFunc(f.streams, func(s *stream) bool { return len(s.records) > 0 })
}

// isNewerThan compares the time of the last record, or for a file without any
// its modification time: a copy's own time says nothing of the recording's.
func (f *file) isNewerThan(other *file) bool {
	age := func(f *file) int64 {
		end, _ := f.newest()
		return cmp.Or(end, f.modified())
	}
	return age(f) > age(other)
}
