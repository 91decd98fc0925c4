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
				member.err = fmt.Errorf("%w from another recording of the same processes, %s", source.ErrRepeated, original.files[0].path)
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
