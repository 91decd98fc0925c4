package event

import (
	"bytes"
	"iter"
)

// Changed is what ListReader gives for a member that does not merely go on from the last list.
const Changed = -1

// mostLeavers is how many members in a row a ListReader passes over to find the next that stayed.
const mostLeavers = 8

// ListReader reads the lists of one scheduler's steps, and tells without unpacking them which members
// go on from the last list: they have the same counts, but for a StepIndex and a Computed that are one higher.
// It may miss some. The zero ListReader is ready for use.
type ListReader struct {
	list *Members
	// entries holds where each of the list's entries begins, and then the end.
	entries, spare []int32
	// member is the one at position unpacked.
	member   Member
	unpacked int
}

// Read yields each member's position in the last list, or Changed. Those positions rise.
// The loop over it must run to the end.
func (r *ListReader) Read(list *Members) iter.Seq[int] {
	return func(yield func(int) bool) {
		last, lastEntries := r.list, r.entries
		r.list, r.entries, r.spare = list, r.spare, lastEntries
		r.entries = append(r.entries[:0], 0)
		r.unpacked = -1
		if list == nil {
			return
		}
		if last == nil || list.Bias != last.Bias-1 || !bytes.HasPrefix(list.IDs, last.IDs) {
			lastEntries = nil
		}
		for at, next := 0, 0; at < len(list.Entries); {
			was, size := findEntry(list.Entries[at:], last, lastEntries, next)
			if was != Changed {
				next = was + 1
			} else if size = r.unpack(len(r.entries) - 1); size == 0 {
				return
			}
			at += size
			r.entries = append(r.entries, int32(at))
			if !yield(was) {
				return
			}
		}
	}
}

// findEntry returns the position and the size of the entry of last with which rest begins.
func findEntry(rest []byte, last *Members, entries []int32, from int) (position, size int) {
	for position = from; position < len(entries)-1 && position <= from+mostLeavers; position++ {
		if entry := last.Entries[entries[position]:entries[position+1]]; bytes.HasPrefix(rest, entry) {
			return position, len(entry)
		}
	}
	return Changed, 0
}

// Member returns the member that Read has just yielded. It is valid until the next.
func (r *ListReader) Member() *Member {
	if position := len(r.entries) - 2; position != r.unpacked {
		r.unpack(position)
	}
	return &r.member
}

// unpack returns the size of the entry, or zero if it is damaged.
func (r *ListReader) unpack(position int) (size int) {
	entries := r.list.Entries[r.entries[position]:]
	rest, ok := r.list.readEntry(entries, &r.member)
	if !ok {
		return 0
	}
	r.unpacked = position
	return len(entries) - len(rest)
}
