package event

import (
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

// Members is a packed list: for each member the length of its id, the id, and
// its counts, all as varints. A step's list is most of a recording's bytes, so
// it is never spread into one value for each member.
type Members []byte

// Append returns the list with one more member.
func (m Members) Append(member Member) Members {
	m = binary.AppendUvarint(m, uint64(len(member.ID)))
	m = append(m, member.ID...)
	for _, count := range [...]int64{member.Turn, member.Scheduled, member.Prompt, member.Computed, int64(member.Work)} {
		m = binary.AppendVarint(m, count)
	}
	return m
}

// All yields the members in order. It stops early at damage, which Valid detects.
func (m Members) All() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for len(m) > 0 {
			member, rest, ok := m.cut()
			if !ok || !yield(member) {
				return
			}
			m = rest
		}
	}
}

// First returns the first member, or the zero Member of an empty list.
func (m Members) First() Member {
	member, _, _ := m.cut()
	return member
}

// Valid reports whether the list can be read to its end.
func (m Members) Valid() bool {
	ok := true
	for ok && len(m) > 0 {
		_, m, ok = m.cut()
	}
	return ok
}

func (m Members) cut() (member Member, rest Members, ok bool) {
	length, n := binary.Uvarint(m)
	if n <= 0 || length > uint64(len(m)-n) {
		return Member{}, nil, false
	}
	id, rest := m[n:][:length], m[n:][length:]
	var counts [5]int64
	for i := range counts {
		if counts[i], n = binary.Varint(rest); n <= 0 {
			return Member{}, nil, false
		}
		rest = rest[n:]
	}
	return Member{ID: id, Turn: counts[0], Scheduled: counts[1], Prompt: counts[2], Computed: counts[3], Work: Work(counts[4])}, rest, true
}
