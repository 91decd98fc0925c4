package recorder

import (
	"errors"
	"fmt"
	"slices"
)

var errBatchUnknown = errors.New("it says how the batch changed, and an earlier line about the batch is missing")

// batch is the members of the last step in a file of version 2, which mostly says only what changed.
type batch struct {
	slots []slot
	// step is the last step's number. It is zero until a line has given a batch whole.
	step int64
}

// slot is a member's part in the last step.
type slot struct {
	*request
	ref              int64
	computed, tokens int64
}

// apply makes it the batch of a scheduled line. After an error it stays unknown until a line gives it whole.
func (b *batch) apply(l *line, requests map[int64]*request) error {
	passed := l.step - b.step
	known := b.step > 0 && passed > 0
	b.step = 0

	joined := l.refs
	switch {
	case l.step <= 0:
		return errors.New("it has no step number")
	case len(l.refs) > 0:
		b.slots = b.slots[:0]
	case !known:
		return errBatchUnknown
	default:
		b.remove(l.left...)
		b.advance(passed)
		joined = l.joined
	}
	if err := b.add(joined, l.computed, requests); err != nil {
		return err
	}
	if len(b.slots) == 0 || len(l.tokens) > len(b.slots) {
		return errors.New("its lists are empty or differ in length")
	}
	// The token counts are those of the last members.
	for i, tokens := range l.tokens {
		b.slots[len(b.slots)-len(l.tokens)+i].tokens = tokens
	}
	if b.context() != l.context {
		return errBatchUnknown
	}
	b.step = l.step
	return nil
}

// sitOut is told of a step that ran apart from the batch.
func (b *batch) sitOut(step int64) {
	if b.step > 0 && step > b.step {
		b.step++
	}
}

// advance takes the steps whose lines were bad to have changed nothing. The context shows whether that is so.
func (b *batch) advance(steps int64) {
	for i := range b.slots {
		s := &b.slots[i]
		s.computed, s.tokens = s.computed+s.tokens+steps-1, 1
	}
}

func (b *batch) add(refs, computed []int64, requests map[int64]*request) error {
	if len(refs) != len(computed) {
		return errors.New("its lists differ in length")
	}
	for i, ref := range refs {
		r := requests[ref]
		if r == nil {
			return unnamed(ref)
		}
		b.slots = append(b.slots, slot{request: r, ref: ref, computed: computed[i], tokens: 1})
	}
	return nil
}

// remove sorts refs.
func (b *batch) remove(refs ...int64) {
	if len(refs) == 0 {
		return
	}
	slices.Sort(refs)
	b.slots = slices.DeleteFunc(b.slots, func(s slot) bool {
		_, found := slices.BinarySearch(refs, s.ref)
		return found
	})
}

func (b *batch) context() (sum int64) {
	for i := range b.slots {
		sum += b.slots[i].computed
	}
	return sum
}

func unnamed(ref int64) error { return fmt.Errorf("no line has named request %d", ref) }
