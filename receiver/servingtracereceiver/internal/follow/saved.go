package follow

import (
	"errors"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Saved is what is stored of an instance. See store.Version before changing it.
type Saved struct {
	Header   event.Header
	InFlight bool
	Engine   string
	Files    []savedFile
}

type savedFile struct {
	Path      string
	Run       string
	Process   event.Process
	Places    []place
	Leaves    stretch
	Accounted bool
}

func (in *instance) saved() *Saved {
	saved := &Saved{Header: in.header, InFlight: in.inFlight, Engine: in.engine}
	for _, f := range in.files {
		places := make([]place, len(f.streams))
		for i, s := range f.streams {
			places[i] = s.place
		}
		saved.Files = append(saved.Files, savedFile{Path: f.path, Run: f.run, Process: f.process, Places: places, Leaves: f.plannedLeaves, Accounted: f.accounted})
	}
	return saved
}

func restoreInstance(saved *Saved, settings *Settings) *instance {
	in := &instance{header: saved.Header, inFlight: saved.InFlight, engine: saved.Engine}
	for _, sf := range saved.Files {
		f := &file{path: sf.Path, source: settings.Open(sf.Path, true), run: sf.Run, process: sf.Process, leaves: sf.Leaves, plannedLeaves: sf.Leaves, accounted: sf.Accounted}
		for i, p := range sf.Places {
			f.streams = append(f.streams, &stream{place: p, file: f, index: i, last: p.Sent, read: p.Sent})
		}
		in.files = append(in.files, f)
	}
	in.refresh(time.Now(), settings)
	return in
}

// reloadPlan reads again the records of a batch that was on its way at a crash,
// so that the very same batch is sent. It reports whether they are all in memory.
func (in *instance) reloadPlan(observer Observer) bool {
	for s := range in.streams() {
		if s.planned > 0 || s.Planned == s.Sent {
			continue
		}
		for s.unread() && s.read.Position < s.Planned.Position {
			if err := s.fill(in.engine, int(s.Planned.Position-s.read.Position), observer); errors.Is(err, source.ErrBusy) {
				return false
			} else if err != nil {
				s.file.fail(err)
			}
		}
		if errors.Is(s.file.err, source.ErrBusy) || (!s.file.gone && in.allMissing()) {
			return false
		}
		count := 0
		for count < len(s.records) && s.records[count].Position <= s.Planned.Position {
			count++
		}
		s.plan(count)
	}
	return true
}

// allMissing tells a volume that is not mounted yet from a file that was deleted.
func (in *instance) allMissing() bool {
	return !slices.ContainsFunc(in.files, func(f *file) bool { return f.missing.IsZero() })
}
