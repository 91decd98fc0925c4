package follow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// rivalMargin is how much sooner one recorder can start, or later stop, than another of the same run.
const rivalMargin = int64(5 * time.Second)

type process struct {
	host string
	pid  int64
}

func (f *file) writer() process { return process{f.process.Host, f.process.PID} }

func errRival(original *file) error {
	return fmt.Errorf("%w from another recording of the same processes, %s", source.ErrRepeated, original.path)
}

// setAsideRivals leaves out a recording that lies within another of the same
// processes, as when two recorders were on. Only finished recordings show that.
func (f *Follower) setAsideRivals() {
	length := func(in *instance) int64 {
		first, last := window(in.files...)
		return max(last-first, 0)
	}
	kept := map[process][]*instance{}
	for _, in := range slices.SortedStableFunc(slices.Values(f.instances), func(a, b *instance) int { return cmp.Compare(length(b), length(a)) }) {
		var original *instance
		for _, member := range in.files {
			for _, other := range kept[member.writer()] {
				if in.liesWithin(other) {
					original = other
				}
			}
		}
		for _, member := range in.files {
			if original != nil {
				member.err = errRival(original.files[0])
			} else {
				kept[member.writer()] = append(kept[member.writer()], in)
			}
		}
		if original != nil {
			f.loose = append(f.loose, in.files...)
			in.files = nil
		}
	}
}

func (in *instance) liesWithin(other *instance) bool {
	first, last := window(in.files...)
	otherFirst, otherLast := window(other.files...)
	overlaps := first < otherLast && last > otherFirst
	return overlaps && first > otherFirst-rivalMargin && last < otherLast+rivalMargin
}

// markRepeats chooses between two recorders of one process while they may still be
// running. The lifelong one stays, as the other can be switched off at any time.
func (f *Follower) markRepeats() {
	lifelong := map[process][]*file{}
	for _, known := range f.files {
		if known.lifelong && !known.repeats {
			lifelong[known.writer()] = append(lifelong[known.writer()], known)
		}
	}
	if len(lifelong) == 0 {
		return
	}
	for _, other := range f.files {
		if other.lifelong || other.isProfile() {
			continue
		}
		for _, rival := range lifelong[other.writer()] {
			if other.repeats || rival.repeats || !overlap(other, rival) {
				continue
			}
			kept, repeating := rival, other
			if other.hasSentInPlaceOf(rival) {
				kept, repeating = other, rival
			}
			repeating.repeats = true
			f.observer.FileSkipped(repeating.path, errRival(kept))
		}
	}
}

func overlap(a, b *file) bool {
	first, last := window(a)
	otherFirst, otherLast := window(b)
	return first <= otherLast && last >= otherFirst
}

// hasSentInPlaceOf reports whether a rival was found too late, and has nothing to add.
func (f *file) hasSentInPlaceOf(rival *file) bool {
	sent := func(f *file) (end int64) {
		for _, s := range f.streams {
			end = max(end, s.Sent.End)
		}
		return end
	}
	first, last := window(rival)
	_, ownLast := window(f)
	return sent(rival) == 0 && sent(f) > first && last < ownLast+rivalMargin
}

// skipRepeats passes over the marked files, and the others of their run.
func (in *instance) skipRepeats() {
	var runs []string
	for _, member := range in.files {
		if member.repeats && !slices.Contains(runs, member.run) {
			runs = append(runs, member.run)
		}
	}
	for s := range in.streams() {
		if slices.Contains(runs, s.file.run) {
			in.unsaved = in.unsaved || !s.file.repeats || s.Sent != s.last
			s.file.repeats = true
			s.skipToEnd()
		}
	}
}
