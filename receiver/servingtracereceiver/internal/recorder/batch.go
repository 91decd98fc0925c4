package recorder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var errBatchUnknown = errors.New("it says how the batch changed, and an earlier line about the batch is missing")

// batch is the members of the last step. A file of version 2 mostly says only what changed.
type batch struct {
	slots, spare []slot
	// step is the last step's number in version 2. It is zero until a line has given a batch whole.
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

	var err error
	switch {
	case l.step <= 0:
		return errors.New("it has no step number")
	case len(l.refs) > 0:
		err = b.replace(l, requests)
	case !known:
		return errBatchUnknown
	default:
		b.remove(l.left...)
		b.advance(passed)
		err = b.add(l.joined, l.computed, requests, nil)
	}
	if err != nil {
		return err
	}
	if err := b.complete(l.tokens); err != nil {
		return err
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

// replace takes the members of a line that gives them all.
func (b *batch) replace(l *line, requests map[int64]*request) error {
	before := b.slots
	b.slots, b.spare = b.spare[:0], before
	return b.add(l.refs, l.computed, requests, before)
}

// complete gives the last members their tokens, and checks the batch.
func (b *batch) complete(tokens []int64) error {
	if len(b.slots) == 0 || len(tokens) > len(b.slots) {
		return errors.New("its lists are empty or differ in length")
	}
	for i, count := range tokens {
		b.slots[len(b.slots)-len(tokens)+i].tokens = count
	}
	// A short line can list one long id many times.
	size := 0
	for i := range b.slots {
		size += len(b.slots[i].id) + memberSize
	}
	if size > source.MaxRecordSize {
		return source.ErrOversize
	}
	return nil
}

// advance takes the steps whose lines were bad to have changed nothing. The context shows whether that is so.
func (b *batch) advance(steps int64) {
	for i := range b.slots {
		s := &b.slots[i]
		s.computed, s.tokens = s.computed+s.tokens+steps-1, 1
	}
}

// add saves the lookup of those that come in the order of an earlier batch.
func (b *batch) add(refs, computed []int64, requests map[int64]*request, before []slot) error {
	if len(refs) != len(computed) {
		return errors.New("its lists differ in length")
	}
	for i, ref := range refs {
		for len(before) > 0 && before[0].forgotten {
			before = before[1:]
		}
		var r *request
		if len(before) > 0 && before[0].ref == ref {
			r, before = before[0].request, before[1:]
		} else if r = requests[ref]; r == nil {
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
