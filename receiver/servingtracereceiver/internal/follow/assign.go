package follow

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/group"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// discover starts to track the files that have appeared. It returns the inputs that the caller reads itself.
func (f *Follower) discover(now time.Time) (notFollowed []string) {
	f.finder.Find(now, func(found discover.Found) {
		if found.NotYet && f.settings.Policy.awaitsFiles { // An engine makes its folder when it first writes.
			if f.isFirstLook {
				f.observer.NothingFound(found.Path)
			}
			return
		}
		if found.Err != nil {
			f.report(found.Path, found.Err)
			return
		}
		if known := f.files[found.Path]; known != nil && !known.gone {
			known.unlisted = false
			return
		}
		if opened, isInput := f.settings.Open(found.Path, found.Named); opened != nil {
			f.track(found.Path, opened, now)
		} else if isInput {
			notFollowed = append(notFollowed, found.Path)
		}
	})
	return notFollowed
}

func (f *Follower) track(path string, opened source.File, now time.Time) {
	added := newFile(path, opened)
	added.found, added.foundAtStart = now, f.isFirstLook
	added.skipOnceDescribed = f.skipExisting && added.isTrace()
	added.refresh(now, &f.settings)
	if f.skipExisting {
		for _, s := range added.streams {
			s.skipToEnd()
		}
	}
	f.files[path] = added
	f.unassigned = append(f.unassigned, added)
}

// assign puts each readable file that has no instance into one, and sees to it that no work is read twice.
func (f *Follower) assign(now time.Time) {
	var recordings, traces []*file
	for _, candidate := range f.withoutCopies(f.takeDescribed()) {
		if candidate.isTrace() {
			traces = append(traces, candidate)
		} else {
			recordings = append(recordings, candidate)
		}
	}
	// A file that has moved is of another run now, which the new files beside it must find.
	f.refreshChanged(now)
	recordings = f.withoutCopying(recordings, now)
	if f.settings.Instance != "" && len(recordings) > 0 {
		recordings = f.assignByName(recordings)
	}
	f.assignByProcess(recordings, now)
	f.refreshChanged(now)
	f.resolveOverlaps()
	f.assignTraces(traces, now)
	f.refreshChanged(now)
}

// refreshChanged brings up to date the instances that have been given files.
func (f *Follower) refreshChanged(now time.Time) {
	for _, in := range f.instances {
		if in.hasNewFiles {
			in.refresh(now, &f.settings)
		}
	}
}

// takeDescribed removes from the unassigned files those that have said who wrote them, and returns these.
func (f *Follower) takeDescribed() (described []*file) {
	f.unassigned = slices.DeleteFunc(f.unassigned, func(candidate *file) bool {
		if candidate.readable() && candidate.streams != nil {
			described = append(described, candidate)
			return true
		}
		return candidate.gone
	})
	return described
}

// assignByProcess gives each tree of processes an instance. A file that is related to none
// waits a moment before it starts one, since its parent's file may be about to appear.
func (f *Follower) assignByProcess(candidates []*file, now time.Time) {
	if len(candidates) == 0 {
		return
	}
	byRun := map[string][]*file{}
	for _, candidate := range candidates {
		byRun[candidate.run] = append(byRun[candidate.run], candidate)
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			if len(byRun[member.run]) > 0 && in.header.Instance != f.settings.Instance {
				byRun[member.run] = in.addRelated(byRun[member.run])
			}
		}
	}
	runs := slices.Sorted(maps.Keys(byRun))
	for _, run := range runs {
		for len(byRun[run]) > 0 && f.hasWaited(byRun[run][0], now) {
			byRun[run] = f.startInstance(byRun[run])
		}
	}
	for _, run := range runs {
		// During a wait, the other tool's instance would go on sending times that the recorder should give.
		for len(byRun[run]) > 0 && slices.ContainsFunc(byRun[run], f.continuesActiveInstance) {
			byRun[run] = f.startInstance(byRun[run])
		}
		f.unassigned = append(f.unassigned, byRun[run]...)
	}
}

func (f *Follower) hasWaited(candidate *file, now time.Time) bool {
	return !f.settings.Policy.awaitsFiles || f.settings.hurried || now.Sub(candidate.described) >= f.settings.Lateness
}

// startInstance makes an instance of the first candidate and those related to it, and returns the rest.
func (f *Follower) startInstance(candidates []*file) []*file {
	in := f.newInstance("")
	in.add(candidates[0])
	return in.addRelated(candidates[1:])
}

// assignByName joins each host's newest run, and returns the files of older runs.
func (f *Follower) assignByName(candidates []*file) []*file {
	newest := map[string]*file{}
	for _, known := range f.files {
		if !known.readable() || known.isTrace() {
			continue
		}
		if best := newest[known.process.Host]; best == nil || known.isNewerThan(best) {
			newest[known.process.Host] = known
		}
	}
	return slices.DeleteFunc(candidates, func(candidate *file) bool {
		isNewest := candidate.run == newest[candidate.process.Host].run
		if isNewest {
			f.namedInstance().add(candidate)
		}
		return isNewest
	})
}

func (f *Follower) namedInstance() *instance {
	for _, in := range f.instances {
		if in.header.Instance == f.settings.Instance && in.header.Watermark != event.EndOfTime {
			return in
		}
	}
	return f.newInstance(f.settings.Instance)
}

func (f *Follower) newInstance(name string) *instance {
	sender := rand.Text()
	header := event.Header{Instance: sender, Sender: sender}
	if name != "" {
		header.Instance = name
		// The files of its other hosts may come through other collectors.
		header.Shared = f.settings.Policy.awaitsFiles
	}
	in := &instance{header: header}
	f.instances = append(f.instances, in)
	return in
}

func (in *instance) add(member *file) {
	member.number = 1
	if len(in.files) > 0 {
		member.number = in.files[len(in.files)-1].number + 1
	}
	in.files = append(in.files, member)
	in.unsaved = true
	in.hasNewFiles = true
}

// addRelated adds the candidates that belong to the instance's tree of processes, and returns the rest.
func (in *instance) addRelated(candidates []*file) []*file {
	// An added file can be the parent of further ones, so the length grows.
	for i := 0; i < len(in.files); i++ {
		if !in.files[i].exists() {
			continue
		}
		member := in.files[i].forGrouping()
		candidates = slices.DeleteFunc(candidates, func(candidate *file) bool {
			related := group.Related(candidate.forGrouping(), member)
			if related {
				in.add(candidate)
			}
			return related
		})
	}
	return candidates
}
