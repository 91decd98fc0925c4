package follow

import (
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// While two recorders of one engine may still be running, each moment is taken from
// one of them. The lifelong one is preferred, as the other can be switched off at any
// time. The other gives what it sent before they met, and what the first does not reach.

// shareMargin is how much sooner, or later, one of them can record what the other does.
const shareMargin = int64(2 * time.Second)

// stretch is a span of recorded times, with both ends. The zero stretch is empty.
type stretch struct{ From, To int64 }

func (s stretch) holds(t int64) bool { return s.To != 0 && s.From <= t && t <= s.To }

func (f *file) isLifelong() bool {
	_, ok := f.source.(source.Part)
	return ok
}

// recording is the files that one recorder wrote of one start of an engine.
type recording []*file

func (r recording) reach() stretch {
	first, last := window(r...)
	if last == 0 {
		return stretch{}
	}
	return stretch{first - shareMargin, last + shareMargin}
}

// shareOut tells each file of a rival recording which of its times to leave out.
func (f *Follower) shareOut() {
	lifelong, runs := map[string]recording{}, map[process][]string{}
	for _, known := range f.files {
		if known.isLifelong() {
			lifelong[known.run] = append(lifelong[known.run], known)
			if !slices.Contains(runs[known.writer()], known.run) {
				runs[known.writer()] = append(runs[known.writer()], known.run)
			}
		}
	}
	if len(lifelong) == 0 {
		return
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			if member.isLifelong() || member.isProfile() {
				continue
			}
			for _, run := range runs[member.writer()] {
				other := slices.DeleteFunc(slices.Clone(in.files), func(kin *file) bool { return kin.run != member.run })
				f.share(lifelong[run], other)
			}
		}
	}
}

func (f *Follower) share(lifelong, other recording) {
	taken, offered := lifelong.reach(), other.reach()
	if taken.From > offered.To || offered.From > taken.To {
		return // A pid has recurred.
	}
	var left stretch
	for _, member := range other {
		if member.leaves.To > left.To {
			left = member.leaves
		}
	}
	switch {
	case left.To != 0:
		left.To = max(left.To, taken.To)
	case slices.ContainsFunc(lifelong, func(member *file) bool { return member.schedules }):
		left = stretch{max(taken.From, other.planned()+1), taken.To}
		f.observer.FileSkipped(other[0].path, fmt.Errorf("%w from %s, for as long as that recording lasts", source.ErrRepeated, lifelong[0].path))
	}
	given := offered
	if left.To != 0 {
		given.To = left.From - 1
	}
	for _, member := range other {
		member.leaves = left
	}
	for _, member := range lifelong {
		member.leaves = given
	}
}

// planned returns the time of the last record that was sent or is on its way.
func (r recording) planned() (end int64) {
	for _, member := range r {
		for _, s := range member.streams {
			end = max(end, s.Planned.End)
		}
	}
	return end
}
