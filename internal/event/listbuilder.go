package event

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// ListBuilder makes the member lists of one stream of events. A request stands in hundreds
// of them, and its id is stored about once. The zero ListBuilder is ready for use.
type ListBuilder struct {
	// KeepIDs makes each list's IDs begin with those of all the lists before it.
	KeepIDs bool

	ids     []byte
	offsets map[string]int
	// next is the offset of the id after the last one added. Lists mostly keep their order.
	next int
	// entries is the list in the making, and listedBytes the size of its ids.
	entries     []byte
	listedBytes int
	// mostListedBytes is the most that listedBytes has been since the ids were last dropped.
	mostListedBytes int
}

// Begin starts a list, and drops one that was not ended.
func (b *ListBuilder) Begin() {
	// Ids are never removed one by one. They are all dropped once most of them may be of the past.
	const slack = 4 << 10
	b.mostListedBytes = max(b.mostListedBytes, b.listedBytes)
	mostlyPast := len(b.ids) > 2*b.mostListedBytes+slack
	if b.offsets == nil || (mostlyPast && !b.KeepIDs) {
		b.ids, b.offsets = nil, map[string]int{}
		b.mostListedBytes = 0
	}
	b.entries = b.entries[:0]
	b.listedBytes, b.next = 0, 0
}

// Add appends a member to the list. It keeps no reference to the id.
func (b *ListBuilder) Add(member Member) {
	offset := b.next
	id, next := idAt(b.ids, uint64(offset))
	if id == nil || !bytes.Equal(id, member.ID) {
		offset = b.intern(member.ID)
		_, next = idAt(b.ids, uint64(offset))
	}
	b.entries = appendEntry(b.entries, offset, &member)
	b.listedBytes += next - offset
	b.next = next
}

func (b *ListBuilder) intern(id []byte) int {
	offset, known := b.offsets[string(id)]
	if !known {
		offset = len(b.ids)
		b.offsets[string(id)] = offset
		b.ids = append(binary.AppendUvarint(b.ids, uint64(len(id))), id...)
	}
	return offset
}

// End returns the list.
func (b *ListBuilder) End() *Members {
	if len(b.entries) == 0 {
		return nil
	}
	return &Members{IDs: slices.Clip(b.ids), Entries: bytes.Clone(b.entries)}
}

// Copy makes a list with the members of another, which may be nil.
func (b *ListBuilder) Copy(members *Members) *Members {
	b.Begin()
	for member := range members.All() {
		b.Add(member)
	}
	return b.End()
}

// List makes a whole list.
func (b *ListBuilder) List(members ...Member) *Members {
	b.Begin()
	for _, member := range members {
		b.Add(member)
	}
	return b.End()
}
