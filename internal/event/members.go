package event

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Unknown stands for a count that the source does not give.
const Unknown = -1

// Work says what a step does for a member, where the counts cannot.
type Work int64

const (
	// Counted work follows from Prompt and Computed.
	Counted Work = iota
	// Prefill is a whole prompt or recomputation, and yields a token.
	Prefill
	// Chunk is part of one, and yields a token only if it is the last.
	Chunk
	// Decoding yields at least one token.
	Decoding
)

// MostDrafts bounds how many tokens speculation adds to a request in one step.
const MostDrafts = 16

// Member is one request's part in a step. Lists of bare ids leave the counts Unknown.
type Member struct {
	// ID points into the packed list: copy it to keep it.
	ID   []byte
	Work Work
	// Turn rises by one with each step that lists the request. If Work is not
	// Counted, it is instead the length of the output, drafts included.
	Turn int64
	// Scheduled is the number of tokens that the step works on.
	Scheduled int64
	// Prompt is the length of the prompt.
	Prompt int64
	// Computed is the number of tokens that were in the KV cache before the step.
	Computed int64
}

// Bare returns a member of which only the id is known.
func Bare(id []byte) Member {
	return Member{ID: id, Turn: Unknown, Scheduled: Unknown, Prompt: Unknown, Computed: Unknown}
}

// Members is a packed list, and nil if it is empty. A step's list is most of a recording's
// bytes, so it is never spread into one value for each member. It does not change.
type Members struct {
	// IDs holds each id after its length. Lists that follow each other share it.
	IDs []byte
	// Entries holds for each member where its id stands, and its counts unless
	// it is bare. All numbers are varints.
	Entries []byte
}

// All yields the members in order. It stops early at damage, which Valid detects.
func (m *Members) All() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if m == nil {
			return
		}
		var member Member
		for rest, ok := m.cut(m.Entries, &member); ok && yield(member); {
			rest, ok = m.cut(rest, &member)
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
	rest, ok := m.cut(m.Entries, &member)
	for ok && len(rest) > 0 {
		rest, ok = m.cut(rest, &member)
	}
	return ok
}

// SizeAfter returns the most bytes that it adds to a batch in which it follows another list.
func (m *Members) SizeAfter(last *Members) int {
	if m == nil {
		return 0
	}
	return len(m.Entries) + len(m.IDs) - m.shared(last)
}

// shared returns the length of last's ids if its own begin with them, and otherwise zero.
func (m *Members) shared(last *Members) int {
	if last != nil && bytes.HasPrefix(m.IDs, last.IDs) {
		return len(last.IDs)
	}
	return 0
}

// An entry begins with twice its id's offset, plus this if counts follow.
const hasCounts = 1

func appendEntry(entries []byte, offset int, member *Member) []byte {
	counts := [...]int64{member.Turn, member.Scheduled, member.Prompt, member.Computed, int64(member.Work)}
	if counts == [...]int64{Unknown, Unknown, Unknown, Unknown, int64(Counted)} {
		return binary.AppendUvarint(entries, uint64(2*offset))
	}
	entries = binary.AppendUvarint(entries, uint64(2*offset+hasCounts))
	for _, count := range counts {
		entries = binary.AppendVarint(entries, count)
	}
	return entries
}

// cut reads the first of some entries into member.
func (m *Members) cut(entries []byte, member *Member) (rest []byte, ok bool) {
	head, n := binary.Uvarint(entries)
	if n <= 0 {
		return nil, false
	}
	id, _ := idAt(m.IDs, head/2)
	*member, rest = Bare(id), entries[n:]
	if head&hasCounts != 0 {
		for _, count := range [...]*int64{&member.Turn, &member.Scheduled, &member.Prompt, &member.Computed, (*int64)(&member.Work)} {
			if *count, n = binary.Varint(rest); n <= 0 {
				return nil, false
			}
			rest = rest[n:]
		}
	}
	return rest, id != nil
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
