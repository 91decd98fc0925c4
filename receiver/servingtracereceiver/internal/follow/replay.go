package follow

import (
	"errors"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// reloadPlan reads again the records of a batch that was on its way at a crash,
// so that the very same batch is sent. It reports whether they are all in memory.
func (in *instance) reloadPlan(settings *Settings, observer Observer) bool {
	for s := range in.streams() {
		if s.plannedCount > 0 || s.planned == s.sent {
			continue
		}
		for s.hasMore() && s.step == nil && s.read.Position < s.planned.Position {
			err := s.fill(in.engine, int(s.planned.Position-s.read.Position), settings, observer)
			if errors.Is(err, source.ErrBusy) {
				return false
			}
			if err != nil {
				s.file.fail(err)
			}
		}
		if errors.Is(s.file.err, source.ErrBusy) || s.file.isAwaited(time.Now()) || (!s.file.gone && in.allMissing()) {
			return false
		}
		s.releaseLast(settings, observer)
		s.plan(s.countThrough(s.planned.Position))
	}
	return true
}

// allMissing tells a volume that is not mounted yet from a file that was deleted.
func (in *instance) allMissing() bool {
	return !slices.ContainsFunc(in.files, func(f *file) bool { return f.missing.IsZero() })
}
