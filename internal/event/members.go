package event

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Unknown stands for a count that the source does not give. Add counts with AddCounts.
const Unknown = -1

// AddCounts returns the sum of two counts, which is Unknown if either is.
func AddCounts(a, b int64) int64 {
	if a < 0 || b < 0 {
		return Unknown
	}
	return a + b
}

// Work says what a step does for a member.
type Work int64

const (
	// Unnamed work follows from the member's Positions.
	Unnamed Work = iota
	// Prefill is a whole prompt or recomputation, and yields a token.
	Prefill
	// Chunk is part of one, and yields a token only if it is the last.
	Chunk
	// Decoding yields at least one token.
	Decoding
)

// MostDrafts bounds how many tokens speculation adds to a request in one step.
const MostDrafts = 16

// Member is one request's part in a step. Traits.MemberCounts says which counts a
// source gives. The others are Unknown, so begin with Bare.
type Member struct {
	// ID points into the packed list: copy it to keep it.
	ID   []byte
	Work Work
	// StepIndex is how many steps have listed the request before.
	StepIndex int64
	// OutputLength is how many tokens it has generated, drafts included.
	OutputLength int64
	// Scheduled is the number of tokens that the step works on.
	Scheduled int64
	// Prompt is the length of the prompt.
	Prompt int64
	// Computed is the number of tokens that were in the KV cache before the step.
	Computed int64
}

// Bare returns a member of which only the id is known.
func Bare(id []byte) Member {
	return Member{ID: id, StepIndex: Unknown, OutputLength: Unknown, Scheduled: Unknown, Prompt: Unknown, Computed: Unknown}
}

// Members is a packed list, and nil if it is empty. A step's list is most of a recording's
// bytes, so it is never spread into one value for each member. It does not change.
//
// The packing is also what the processor stores of a list. All numbers are varints.
type Members struct {
	// IDs holds each id after its length. Lists that follow each other share it.
	IDs []byte
	// Entries holds for each member the offset of its id, a mask of the counts that it has, and those counts.
	Entries []byte
	// Bias was added to each StepIndex and Computed. It falls by one from step to step, so
	// the entry of a member that only decodes stays the same. See ListBuilder.BeginStep.
	Bias int64
}

// The bits of an entry's mask, in the order of its counts. A reader skips the counts of higher bits.
const (
	hasStepIndex = 1 << iota
	hasOutputLength
	hasScheduled
	hasPrompt
	hasComputed
	hasWork

	biased = hasStepIndex | hasComputed
)

// All yields the members in order. It stops early at damage, which Valid detects.
func (m *Members) All() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if m == nil {
			return
		}
		var member Member
		for rest, ok := m.readEntry(m.Entries, &member); ok && yield(member); {
			rest, ok = m.readEntry(rest, &member)
		}
	}
}

// First returns the first member, or the zero Member of an empty list.
func (m *Members) First() Member {
	for member := range m.All() {
		return member
	}
	return Member{}
}

// Valid reports whether the list can be read to its end.
func (m *Members) Valid() bool {
	if m == nil {
		return true
	}
	var member Member
	rest, ok := m.readEntry(m.Entries, &member)
	for ok && len(rest) > 0 {
		rest, ok = m.readEntry(rest, &member)
	}
	return ok
}

// SizeAfter returns the most bytes that it adds to a batch in which it follows another list.
func (m *Members) SizeAfter(last *Members) int {
	if m == nil {
		return 0
	}
	return len(m.Entries) + len(m.IDs) - m.sharedIDBytes(last)
}

// sharedIDBytes returns the length of last's ids if its own begin with them, and otherwise zero.
func (m *Members) sharedIDBytes(last *Members) int {
	if last != nil && bytes.HasPrefix(m.IDs, last.IDs) {
		return len(last.IDs)
	}
	return 0
}

func appendEntry(entries []byte, idOffset int, member *Member) []byte {
	entries = binary.AppendUvarint(entries, uint64(idOffset))
	maskAt := len(entries)
	entries = append(entries, 0)
	for bit, count := range [...]int64{member.StepIndex, member.OutputLength, member.Scheduled, member.Prompt, member.Computed} {
		if count >= 0 {
			entries[maskAt] |= 1 << bit
			entries = binary.AppendUvarint(entries, uint64(count))
		}
	}
	if member.Work != Unnamed {
		entries[maskAt] |= hasWork
		entries = binary.AppendUvarint(entries, uint64(member.Work))
	}
	return entries
}

// readEntry reads the first of some entries into member.
func (m *Members) readEntry(entries []byte, member *Member) (rest []byte, ok bool) {
	idOffset, size := binary.Uvarint(entries)
	if size <= 0 {
		return nil, false
	}
	mask, maskSize := binary.Uvarint(entries[size:])
	if maskSize <= 0 {
		return nil, false
	}
	id, _ := idAt(m.IDs, idOffset)
	*member = Bare(id)
	for rest = entries[size+maskSize:]; mask != 0; mask &= mask - 1 {
		count, size := binary.Uvarint(rest)
		if size <= 0 || int64(count) < 0 {
			return nil, false
		}
		bit := mask & -mask
		if bit&biased != 0 {
			count -= uint64(m.Bias)
		}
		if int64(count) < 0 {
			return nil, false
		}
		rest = rest[size:]
		member.setCount(bit, int64(count))
	}
	return rest, id != nil
}

func (m *Member) setCount(bit uint64, count int64) {
	switch bit {
	case hasStepIndex:
		m.StepIndex = count
	case hasOutputLength:
		m.OutputLength = count
	case hasScheduled:
		m.Scheduled = count
	case hasPrompt:
		m.Prompt = count
	case hasComputed:
		m.Computed = count
	case hasWork:
		m.Work = Work(count)
	}
}

// idAt returns the id at an offset, or nil, and the offset of the next.
func idAt(ids []byte, offset uint64) (id []byte, next int) {
	if offset >= uint64(len(ids)) {
		return nil, 0
	}
	length, n := binary.Uvarint(ids[offset:])
	start := int(offset) + n
	if n <= 0 || length > uint64(len(ids)-start) {
		return nil, 0
	}
	return ids[start : start+int(length)], start + int(length)
}
