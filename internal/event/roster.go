package event

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Roster makes the lists of one stream of events. A request stands in hundreds of
// them, and its id is stored about once. The zero Roster is ready for use.
type Roster struct {
	ids     []byte
	offsets map[string]int
	// next is the id after the last one added: lists mostly keep their order.
	next int
	// entries is the list in the making, and listed the size of its ids.
	entries []byte
	listed  int
	// longest is the most that listed has been since the ids were last dropped.
	longest int
}

// Begin starts a list, and drops one that was not ended.
func (r *Roster) Begin() {
	// Ids are never removed, so they are dropped together once most may be of the past.
	const slack = 4 << 10
	r.longest = max(r.longest, r.listed)
	if r.offsets == nil || len(r.ids) > 2*r.longest+slack {
		r.ids, r.offsets, r.longest = nil, map[string]int{}, 0
	}
	r.entries, r.listed, r.next = r.entries[:0], 0, 0
}

// Add appends a member to the list. It keeps no reference to the id.
func (r *Roster) Add(member Member) {
	offset := r.next
	id, next := idAt(r.ids, uint64(offset))
	if id == nil || !bytes.Equal(id, member.ID) {
		offset = r.intern(member.ID)
		_, next = idAt(r.ids, uint64(offset))
	}
	r.entries, r.listed, r.next = appendEntry(r.entries, offset, &member), r.listed+next-offset, next
}

func (r *Roster) intern(id []byte) int {
	offset, known := r.offsets[string(id)]
	if !known {
		offset = len(r.ids)
		r.offsets[string(id)] = offset
		r.ids = append(binary.AppendUvarint(r.ids, uint64(len(id))), id...)
	}
	return offset
}

// End returns the list.
func (r *Roster) End() *Members {
	if len(r.entries) == 0 {
		return nil
	}
	return &Members{IDs: slices.Clip(r.ids), Entries: bytes.Clone(r.entries)}
}

// List makes a whole list.
func (r *Roster) List(members ...Member) *Members {
	r.Begin()
	for _, member := range members {
		r.Add(member)
	}
	return r.End()
}
