package torch

import (
	"cmp"
	"slices"
	"sort"
)

// timeline tells in or after which step a launch lies.
type timeline struct {
	// frames holds a span for each step, by thread and start.
	frames []hostSpan
	// firsts holds the index of each thread's first frame.
	firsts []int
}

type where uint8

const (
	inStep where = iota
	afterStep
	// beforeStep is before the first step of the thread.
	beforeStep
	// onOtherThread is on a thread that runs no steps.
	onOtherThread
)

// slot is a launch's place. On another thread its step is the one under way at the time, or -1.
type slot struct {
	step  int
	where where
}

var nowhere = slot{-1, onOtherThread}

func newTimeline(frames []hostSpan) *timeline {
	t := &timeline{frames: frames}
	for i, frame := range frames {
		if i == 0 || frames[i-1].thread != frame.thread {
			t.firsts = append(t.firsts, i)
		}
	}
	return t
}

func (t *timeline) slotOf(l *launch) slot {
	if i := lastBy(t.frames, l.thread, l.at); i >= 0 {
		if t.frames[i].holds(l.at) {
			return slot{i, inStep}
		}
		return slot{i, afterStep}
	}
	found := nowhere
	for _, first := range t.firsts {
		thread := t.frames[first].thread
		if thread == l.thread {
			return slot{first, beforeStep}
		}
		if i := lastBy(t.frames, thread, l.at); i >= 0 && t.frames[i].holds(l.at) {
			found.step = i
		}
	}
	return found
}

// outermost sorts spans, and drops those that begin inside another on their thread.
func outermost(spans []hostSpan) []hostSpan {
	slices.SortFunc(spans, func(a, b hostSpan) int {
		return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	kept := spans[:0]
	for _, span := range spans {
		if n := len(kept); n == 0 || kept[n-1].thread != span.thread || kept[n-1].end <= span.start {
			kept = append(kept, span)
		}
	}
	return kept
}

// lastBy returns the index of the last span on a thread that starts by a time, or -1.
func lastBy(spans []hostSpan, thread uint32, at int64) int {
	i := sort.Search(len(spans), func(i int) bool {
		return spans[i].thread > thread || (spans[i].thread == thread && spans[i].start > at)
	}) - 1
	if i < 0 || spans[i].thread != thread {
		return -1
	}
	return i
}

// meetsAny reports whether one of some outermost spans shares time with another span on its thread.
func meetsAny(spans []hostSpan, span hostSpan) bool {
	i := lastBy(spans, span.thread, span.end-1)
	return i >= 0 && spans[i].end > span.start
}
