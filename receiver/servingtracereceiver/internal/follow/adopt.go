package follow

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// discover starts to track the files that have appeared.
func (f *Follower) discover(now time.Time) {
	f.finder.Find(now, func(found discover.Found) {
		if found.Err != nil {
			f.report(found.Path, found.Err)
			return
		}
		if known := f.files[found.Path]; known != nil && !known.gone {
			return
		}
		if f.settings.Claim != nil && f.settings.Claim(found.Path, found.Named) {
			f.claimed = append(f.claimed, found.Path)
		} else if opened := f.settings.Open(found.Path, found.Named); opened != nil {
			f.track(found.Path, opened, now)
		}
	})
}

func (f *Follower) track(path string, opened source.File, now time.Time) {
	added := &file{path: path, source: opened}
	added.skip = f.skipExisting && added.isProfile()
	added.refresh(now, &f.settings)
	if f.skipExisting {
		for _, s := range added.streams {
			s.skipToEnd()
		}
	}
	f.files[path] = added
	f.loose = append(f.loose, added)
}

// adopt puts each loose file into its instance. A file without kin waits a
// moment before it founds one, since its parent's file may be about to appear.
func (f *Follower) adopt(now time.Time) (adopters []*instance) {
	var ready []*file
	f.loose = slices.DeleteFunc(f.loose, func(candidate *file) bool {
		if candidate.readable() && candidate.streams != nil {
			ready = append(ready, candidate)
			return true
		}
		return candidate.gone
	})
	if len(ready) == 0 {
		return nil
	}
	joined := map[*instance]bool{}
	ready, profiles := withoutProfiles(f.withoutCopies(ready, joined))
	if f.settings.Instance != "" {
		ready = f.adoptByName(ready, joined)
	}
	byRun := map[string][]*file{}
	for _, candidate := range ready {
		byRun[candidate.run] = append(byRun[candidate.run], candidate)
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			if len(byRun[member.run]) > 0 && in.header.Instance != f.settings.Instance {
				byRun[member.run] = in.takeKin(byRun[member.run], joined)
			}
		}
	}
	for _, run := range slices.Sorted(maps.Keys(byRun)) {
		rest := byRun[run]
		for len(rest) > 0 && (f.settings.Once || f.settings.hurried || now.Sub(rest[0].described) >= f.settings.Lateness) {
			in := f.newInstance("")
			in.take(rest[0], joined)
			rest = in.takeKin(rest[1:], joined)
		}
		f.loose = append(f.loose, rest...)
	}
	if f.settings.Once {
		f.setAsideRivals()
	}
	f.adoptProfiles(profiles, now, joined)
	return slices.Collect(maps.Keys(joined))
}

// withoutCopies sets aside a second copy of a file, which would count everything
// twice. The run with the most records is taken for the original.
func (f *Follower) withoutCopies(candidates []*file, joined map[*instance]bool) []*file {
	originals, owners := map[content]*file{}, map[*file]*instance{}
	for _, in := range f.instances {
		for _, member := range in.files {
			if !member.gone {
				originals[member.content()], owners[member] = member, in
			}
		}
	}
	sizes := map[string]int64{}
	for _, candidate := range candidates {
		_, records := candidate.newest()
		sizes[candidate.run] += records
	}
	slices.SortStableFunc(candidates, func(a, b *file) int { return cmp.Compare(sizes[b.run], sizes[a.run]) })

	return slices.DeleteFunc(candidates, func(candidate *file) bool {
		key := candidate.content()
		original := originals[key]
		if original == nil || key.first == (source.Cursor{}) {
			originals[key] = candidate
			return false
		}
		if !f.settings.Once {
			original.refresh(time.Now(), &f.settings)
		}
		if in := owners[original]; in != nil && !original.missing.IsZero() {
			// It was moved, and goes on from its cursors.
			delete(f.files, original.path)
			original.path, original.source, f.files[candidate.path] = candidate.path, candidate.source, original
			in.unsaved, joined[in] = true, true
			return true
		}
		candidate.err = fmt.Errorf("%w of its own: it is a copy of %s", source.ErrForeign, original.path)
		f.loose = append(f.loose, candidate)
		return true
	})
}

// adoptByName joins each host's newest run, and returns the files of older runs.
func (f *Follower) adoptByName(candidates []*file, joined map[*instance]bool) []*file {
	newest := map[string]*file{}
	for _, known := range f.files {
		host := known.process.Host
		if best := newest[host]; known.readable() && !known.isProfile() && (best == nil || known.isNewerThan(best)) {
			newest[host] = known
		}
	}
	return slices.DeleteFunc(candidates, func(candidate *file) bool {
		if candidate.run != newest[candidate.process.Host].run {
			return false
		}
		at := slices.IndexFunc(f.instances, func(in *instance) bool {
			return in.header.Instance == f.settings.Instance && in.header.Watermark != event.EndOfTime
		})
		if at < 0 {
			at = len(f.instances)
			f.newInstance(f.settings.Instance)
		}
		f.instances[at].take(candidate, joined)
		return true
	})
}

func (f *Follower) newInstance(name string) *instance {
	sender := rand.Text()
	header := event.Header{Instance: name, Sender: sender, Shared: name != "" && !f.settings.Once}
	if name == "" {
		header.Instance = sender
	}
	in := &instance{header: header}
	f.instances = append(f.instances, in)
	return in
}

func (in *instance) take(member *file, joined map[*instance]bool) {
	in.files, in.unsaved, joined[in] = append(in.files, member), true, true
}

// takeKin takes the candidates that belong to the instance's tree, and returns the rest.
func (in *instance) takeKin(candidates []*file, joined map[*instance]bool) []*file {
	for i := 0; i < len(in.files); i++ {
		candidates = slices.DeleteFunc(candidates, func(candidate *file) bool {
			kin := candidate.isKinOf(in.files[i])
			if kin {
				in.take(candidate, joined)
			}
			return kin
		})
	}
	return candidates
}
