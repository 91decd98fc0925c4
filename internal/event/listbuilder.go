package event

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// ListBuilder makes the member lists of one stream of events. A request stands in hundreds
// of them, and its id is stored about once. The zero ListBuilder is ready for use.
type ListBuilder struct {
	ids     []byte
	offsets map[string]int
	// next is the offset of the id after the last one added. Lists mostly keep their order.
	next int
	// entries is the list in the making, and listedBytes the size of its ids.
	entries     []byte
	listedBytes int
	// mostListedBytes is the most that listedBytes has been since the ids were last dropped.
	mostListedBytes int
	// tables counts the times that the ids were dropped.
	tables int
	// bias is that of the list in the making, and stepBias that of the last step.
	bias, stepBias int64
	// last is the last list's entries.
	last []byte
}

// Memo is how a step last listed one request. The zero Memo is for a request that none has.
type Memo struct {
	counts biasedCounts
	entry  []byte
	// table is the builder's count of tables, and idOffset and idSize place the id in that one.
	table, idOffset, idSize int
}

type biasedCounts struct{ stepIndex, scheduled, prompt, computed int64 }

// maxBias keeps most counts within two bytes.
const maxBias = 4096

// Begin starts a list, and drops one that was not ended.
func (b *ListBuilder) Begin() {
	// Ids are never removed one by one. They are all dropped once most of them may be of the past.
	const slack = 4 << 10
	b.mostListedBytes = max(b.mostListedBytes, b.listedBytes)
	mostlyPast := len(b.ids) > 2*b.mostListedBytes+slack
	if b.offsets == nil || mostlyPast {
		b.ids, b.offsets = nil, map[string]int{}
		b.mostListedBytes = 0
		b.tables++
	}
	b.entries = b.entries[:0]
	b.listedBytes, b.next, b.bias = 0, 0, 0
}

// BeginStep is Begin for the next step of one scheduler, whose members come from AddToStep.
func (b *ListBuilder) BeginStep() {
	b.Begin()
	if b.stepBias--; b.stepBias <= 0 {
		b.stepBias = maxBias
	}
	b.bias = b.stepBias
}

// AddToStep appends a member with Positions, all of which must be known. The memo must always go with the same id.
func (b *ListBuilder) AddToStep(memo *Memo, id []byte, stepIndex, scheduled, prompt, computed int64) {
	counts := biasedCounts{stepIndex + b.bias, scheduled, prompt, computed + b.bias}
	if memo.table != b.tables || memo.counts != counts {
		b.renew(memo, id, counts)
	}
	b.entries = append(b.entries, memo.entry...)
	b.listedBytes += memo.idSize
}

func (b *ListBuilder) renew(memo *Memo, id []byte, counts biasedCounts) {
	if memo.table != b.tables {
		memo.table, memo.idOffset = b.tables, b.intern(id)
		_, next := idAt(b.ids, uint64(memo.idOffset))
		memo.idSize = next - memo.idOffset
	}
	member := Bare(id)
	member.StepIndex, member.Scheduled = counts.stepIndex, counts.scheduled
	member.Prompt, member.Computed = counts.prompt, counts.computed
	memo.counts, memo.entry = counts, appendEntry(memo.entry[:0], memo.idOffset, &member)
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
	if !bytes.Equal(b.entries, b.last) {
		b.last = bytes.Clone(b.entries)
	}
	return &Members{IDs: slices.Clip(b.ids), Entries: b.last, Bias: b.bias}
}

// List makes a whole list.
func (b *ListBuilder) List(members ...Member) *Members {
	b.Begin()
	for _, member := range members {
		b.Add(member)
	}
	return b.End()
}
