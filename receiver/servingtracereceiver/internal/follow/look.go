package follow

import (
	"maps"
	"path/filepath"
	"slices"
	"time"
)

const (
	// An instance that wrote this recently is looked at on every poll, and so is the newest.
	activeFor = time.Minute
	// Of the other instances, and of the unassigned files, this many are looked at on each poll.
	quietPerPoll = 16
)

// Look finds new files and learns how far the known ones have grown.
func (f *Follower) Look() {
	now := time.Now()
	f.isFirstLook = f.looked.IsZero()
	f.looked = now
	f.turn += quietPerPoll
	inTurn := func(i, count int) bool { return (i+f.turn)%count < quietPerPoll }

	var newest *instance
	for _, in := range f.instances {
		if newest == nil || in.newest > newest.newest {
			newest = in
		}
	}
	for i, in := range f.instances {
		isActive := in == newest || in.header.Shared || in.silence < activeFor
		if isActive || inTurn(i, len(f.instances)) {
			in.refresh(now, &f.settings)
			f.replaceGone(in.files, now)
		}
		if isActive {
			for _, member := range in.files {
				f.finder.Expect(filepath.Dir(member.path))
			}
		}
	}
	for i, candidate := range f.unassigned {
		isComing := !candidate.foundAtStart && now.Sub(candidate.changed) < activeFor
		isRecent := now.Sub(time.Unix(0, candidate.modified())) < activeFor
		if isComing {
			f.finder.Expect(filepath.Dir(candidate.path))
		}
		if isComing || isRecent || inTurn(i, len(f.unassigned)) {
			candidate.refresh(now, &f.settings)
		}
	}
	f.replaceGone(f.unassigned, now)
	notFollowed := f.discover(now)
	f.skipExisting = false
	if f.isFirstLook {
		for _, path := range f.finder.Unmatched(slices.AppendSeq(notFollowed, maps.Keys(f.files))) {
			f.observer.NothingFound(path)
		}
	}
	f.assign(now)
	f.accountForParts()
	f.accountForMarks()
	f.reportFiles(f.unassigned)
}

// replaceGone forgets deleted files, and starts afresh on one that another
// recording has replaced. That need not have changed its folder.
func (f *Follower) replaceGone(files []*file, now time.Time) {
	for _, old := range files {
		if !old.gone || f.files[old.path] != old {
			continue
		}
		delete(f.files, old.path)
		delete(f.reported, old.path)
		if old.unlisted {
			continue
		}
		if opened, _ := f.settings.Open(old.path, true); opened != nil {
			f.track(old.path, opened, now)
			if f.files[old.path].gone {
				delete(f.files, old.path)
			}
		}
	}
}

// Status is how far the follower has come.
type Status struct {
	// Files counts the files that can be read as recordings.
	Files int
	// Instances counts those that have not ended.
	Instances int
	// Recognized is whether any of them holds rows of a supported engine.
	Recognized bool
	// Unsent counts the rows on disk that the sink has not taken.
	Unsent int64
	// Lag is how long ago the oldest of them was recorded.
	Lag time.Duration
	// Hosts lists the hosts that wrote them.
	Hosts []string
	// Newest is the time of the newest row.
	Newest int64
	// Now is that time, and the silence since.
	Now int64
}

// Status returns the state as of the last look.
func (f *Follower) Status() (status Status) {
	for known := range maps.Values(f.files) {
		if known.readable() {
			status.Files++
			if !slices.Contains(status.Hosts, known.process.Host) {
				status.Hosts = append(status.Hosts, known.process.Host)
			}
		}
	}
	status.Instances = len(f.instances)
	for _, in := range f.instances {
		positions, behind := in.lag()
		status.Unsent += positions
		status.Lag = max(status.Lag, behind)
		if in.engine != "" {
			status.Recognized, status.Newest = true, max(status.Newest, in.newest)
			status.Now = max(status.Now, in.newest+int64(in.silence))
		}
	}
	return status
}
