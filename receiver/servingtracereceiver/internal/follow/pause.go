package follow

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// longestPause is how long an instance waits for a file that cannot be read. Its rows would
// come late if the others went on. After that the file is taken to be lost for a while.
const longestPause = 15 * time.Second

// mayPass reports whether an error is of the file system, and says nothing of the file's content.
func mayPass(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok || errors.Is(err, fs.ErrPermission)
}

func (f *file) setError(err error) {
	f.err = err
	if mayPass(err) && f.failingSince.IsZero() {
		f.failingSince = time.Now()
	}
}

// isAwaited reports whether the file has just become unreadable, or has vanished while it might still grow.
func (f *file) isAwaited(now time.Time) bool {
	if !f.missing.IsZero() {
		wasInUse := f.stamps != nil && !f.superseded && !f.accounted
		return wasInUse && !f.gone && now.Sub(f.missing) < longestPause
	}
	return !f.isTrace() && mayPass(f.err) && now.Sub(f.failingSince) < longestPause
}

// mustPause reports whether an instance waits for one of its files, or for a new one that may prove to be.
func (f *Follower) mustPause(in *instance) bool {
	if !f.settings.Policy.awaitsRows || f.settings.hurried {
		return false
	}
	now := time.Now()
	for _, candidate := range f.unassigned {
		isBeside := func(member *file) bool { return filepath.Dir(member.path) == filepath.Dir(candidate.path) }
		if candidate.isAwaited(now) && slices.ContainsFunc(in.files, isBeside) {
			return true
		}
	}
	// With every file missing there is nothing to get ahead of them.
	return !in.allMissing() && slices.ContainsFunc(in.files, func(member *file) bool { return member.isAwaited(now) })
}
