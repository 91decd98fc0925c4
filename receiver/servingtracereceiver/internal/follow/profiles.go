package follow

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// leaderWait is how long a later rank's profile waits for the first rank's, so
	// that the spans do not depend on which of them was written sooner.
	leaderWait = 10 * time.Minute
	// rankSkew is how far apart two ranks may begin one step.
	rankSkew = int64(time.Second)
)

func (f *file) isProfile() bool {
	_, ok := f.source.(source.Profile)
	return ok
}

func (f *file) worker() source.Worker { return f.source.(source.Profile).Worker() }

// window returns the times of the first and the last record in some files.
func window(files ...*file) (first, last int64) {
	first = math.MaxInt64
	for _, f := range files {
		for _, s := range f.streams {
			if s.First.End > 0 {
				first, last = min(first, s.First.End), max(last, s.last.End)
			}
		}
	}
	return first, last
}

func withoutProfiles(files []*file) (recordings, profiles []*file) {
	for _, f := range files {
		if f.isProfile() {
			profiles = append(profiles, f)
		} else {
			recordings = append(recordings, f)
		}
	}
	return recordings, profiles
}

// adoptProfiles sees to it that each step is counted once. A profile joins the
// recording of its engine, is set aside, or founds an instance.
func (f *Follower) adoptProfiles(profiles []*file, now time.Time, joined map[*instance]bool) {
	if len(profiles) == 0 {
		return
	}
	if !f.settings.Once && f.expectsRivals() {
		f.loose = append(f.loose, profiles...)
		return
	}
	slices.SortStableFunc(profiles, func(a, b *file) int {
		if a.worker().Whole == b.worker().Whole {
			return cmp.Compare(a.worker().Rank, b.worker().Rank)
		} else if a.worker().Whole {
			return -1
		}
		return 1
	})
	for _, profile := range profiles {
		rank := f.rankRepeatedBy(profile)
		recordings, process := f.recordingsOf(profile)
		switch {
		case rank != nil:
			profile.err = fmt.Errorf("%w from another rank's trace, %s", source.ErrRepeated, rank.path)
		case len(recordings) == 1 && f.settings.Once:
			profile.known = &process
			profile.place(process, &f.settings)
			recordings[0].take(profile, joined)
			continue
		case len(recordings) > 0:
			profile.err = fmt.Errorf("%w from a recording of the same time", source.ErrRepeated)
		case f.settings.Once || profile.worker().Leads || now.Sub(profile.described) >= leaderWait:
			f.newInstance("").take(profile, joined)
			continue
		}
		f.loose = append(f.loose, profile)
	}
}

// expectsRivals reports whether a file that may hold the same steps is about to become known.
func (f *Follower) expectsRivals() bool {
	for _, known := range f.files {
		if known.isProfile() && known.missing.IsZero() && errors.Is(known.err, source.ErrBusy) {
			return true
		}
	}
	return slices.ContainsFunc(f.loose, (*file).isAboutToFound)
}

func (f *file) isAboutToFound() bool { return f.readable() && !f.isProfile() }

// rankRepeatedBy returns the adopted profile of another rank that ran the same
// batches at the same time, or nil. Data-parallel ranks run different ones.
func (f *Follower) rankRepeatedBy(profile *file) *file {
	a := profile.worker()
	began, _ := window(profile)
	for _, in := range f.instances {
		for _, other := range in.files {
			if !other.isProfile() {
				continue
			}
			b := other.worker()
			otherBegan, _ := window(other)
			shared := min(len(a.Batches), len(b.Batches))
			peers := a.World == b.World && a.Replica == b.Replica && a.Rank != b.Rank && min(a.Rank, b.Rank) >= 0
			alike := slices.Equal(a.Batches[:shared], b.Batches[:shared]) && (len(a.Batches) == len(b.Batches) || !a.Whole || !b.Whole)
			if peers && alike && max(began-otherBegan, otherBegan-began) < rankSkew {
				return other
			}
		}
	}
	return nil
}

// recordingsOf returns the recordings that may hold a profile's steps, and the
// profile's process as the last of them knows it.
func (f *Follower) recordingsOf(profile *file) (found []*instance, process event.Process) {
	first, last := window(profile)
	exact := false
	for _, in := range f.instances {
		recordings, _ := withoutProfiles(in.files)
		if from, to := window(recordings...); len(recordings) == 0 || from > last || to < first {
			continue
		}
		recordings = slices.DeleteFunc(recordings, func(r *file) bool {
			return profile.process.Host != semconv.UnknownHost && profile.process.Host != r.process.Host
		})
		at := slices.IndexFunc(recordings, func(r *file) bool { return r.process.PID == profile.process.PID })
		switch {
		case at >= 0:
			if !exact {
				found, exact = nil, true
			}
			found, process = append(found, in), recordings[at].process
		case !exact && len(recordings) > 0 && profile.worker().World != 1:
			// Where workers are processes of their own, a recording may hold only the scheduler.
			found, process = append(found, in), profile.process
			process.Host = recordings[0].process.Host
		}
	}
	return found, process
}
