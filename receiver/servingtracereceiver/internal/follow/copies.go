package follow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// fingerprint is equal for two copies of one file, however far each reaches.
type fingerprint struct {
	host  string
	pid   int64
	first source.Cursor
}

func (f *file) fingerprint() fingerprint {
	return fingerprint{host: f.process.Host, pid: f.process.PID, first: f.firstRecord()}
}

// withoutCopies sets aside a second copy of a file, which would count everything
// twice. The run with the most records is taken for the original.
func (f *Follower) withoutCopies(candidates []*file) []*file {
	if len(candidates) == 0 {
		return nil
	}
	originals := map[fingerprint]*file{}
	owners := map[*file]*instance{}
	for _, in := range f.instances {
		for _, member := range in.files {
			if !member.gone {
				originals[member.fingerprint()] = member
				owners[member] = in
			}
		}
	}
	sortByRunSize(candidates)
	return slices.DeleteFunc(candidates, func(candidate *file) bool {
		key := candidate.fingerprint()
		original := originals[key]
		if original == nil || key.first == (source.Cursor{}) {
			originals[key] = candidate
			return false
		}
		if in := owners[original]; in != nil {
			original.refresh(time.Now(), &f.settings)
			if !original.missing.IsZero() {
				f.followMove(in, original, candidate)
				return true
			}
		}
		f.setAside(candidate, fmt.Errorf("%w of its own: it is a copy of %s", source.ErrForeign, original.path))
		return true
	})
}

// sortByRunSize puts first the files of the run with the most records.
func sortByRunSize(files []*file) {
	sizes := map[string]int64{}
	for _, f := range files {
		for _, s := range f.streams {
			sizes[f.run] += s.last.Position
		}
	}
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(sizes[b.run], sizes[a.run]) })
}

// followMove lets a file that has turned up elsewhere go on from its cursors.
func (f *Follower) followMove(in *instance, original, moved *file) {
	delete(f.files, original.path)
	original.path, original.unlisted = moved.path, false
	original.source = moved.source
	original.declared = moved.declared
	f.files[moved.path] = original
	in.unsaved = true
	in.hasNewFiles = true
}

// setAside leaves a file unread until it changes.
func (f *Follower) setAside(unwanted *file, cause error) {
	unwanted.err = cause
	f.unassigned = append(f.unassigned, unwanted)
}
