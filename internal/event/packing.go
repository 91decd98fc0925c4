package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

const (
	flagDetails = 1 << iota
	// flagSameEntries and flagMoreIDs refer to the last list before this one.
	flagSameEntries
	flagMoreIDs
)

const readingSize = 9

var errDamaged = errors.New("the packed events are damaged")

// pack appends an event's numbers as varints, then its figures, name and members.
// Its Process and Details travel apart, and what its list shares with the last is not repeated.
func (e *Event) pack(data []byte, last *Members) []byte {
	var flags int64
	var ids, entries []byte
	if e.Details != nil {
		flags |= flagDetails
	}
	if m := e.Members; m != nil {
		ids, entries = m.IDs, m.Entries
		if shared := m.shared(last); shared > 0 {
			flags, ids = flags|flagMoreIDs, ids[shared:]
		}
		if last != nil && bytes.Equal(entries, last.Entries) {
			flags, entries = flags|flagSameEntries, nil
		}
	}
	for _, number := range [...]int64{
		int64(e.Kind), int64(e.Role), flags, e.End, e.End - e.Start, e.Thread,
		int64(len(e.Figures)), int64(len(e.Name)), int64(len(ids)), int64(len(entries)),
	} {
		data = binary.AppendUvarint(data, uint64(number))
	}
	for _, r := range e.Figures {
		data = binary.LittleEndian.AppendUint64(append(data, byte(r.Figure)), math.Float64bits(r.Value))
	}
	return append(append(append(data, e.Name...), ids...), entries...)
}

// usualSize is seldom less than what events take when they are packed.
func usualSize(events []Event) (size int) {
	const numbersSize = 26
	var last *Members
	for i := range events {
		e := &events[i]
		size += numbersSize + readingSize*len(e.Figures) + len(e.Name)
		if e.Members != nil && e.Members != last {
			size, last = size+e.Members.SizeAfter(last), e.Members
		}
	}
	return size
}

// unpacker reads packed events. Their Members point into its data.
type unpacker struct {
	rest []byte
	last Members
	// stageNames saves a string for each of the most frequent events.
	stageNames map[string]string
}

func newUnpacker(data []byte) *unpacker {
	return &unpacker{rest: data, stageNames: map[string]string{}}
}

func (u *unpacker) next() (e Event, detailed bool, err error) {
	var numbers [10]uint64
	for i := range numbers {
		var n int
		if numbers[i], n = binary.Uvarint(u.rest); n <= 0 {
			return e, false, errDamaged
		}
		u.rest = u.rest[n:]
	}
	kind, flags, end, length := numbers[0], numbers[2], numbers[3], numbers[4]
	readings, nameSize, idsSize, entriesSize := numbers[6], numbers[7], numbers[8], numbers[9]
	left := uint64(len(u.rest))
	if kind == 0 || kind >= uint64(len(kindNames)) || end > LatestTime || length > end ||
		max(readings, nameSize, idsSize, entriesSize) > left || readings*readingSize+nameSize+idsSize+entriesSize > left {
		return e, false, errDamaged
	}
	e = Event{Kind: Kind(kind), Role: Role(numbers[1]), Start: int64(end - length), End: int64(end), Thread: int64(numbers[5])}
	if readings > 0 {
		e.Figures = make(Figures, readings)
	}
	for i := range e.Figures {
		reading := u.take(readingSize)
		e.Figures[i] = Reading{Figure(reading[0]), math.Float64frombits(binary.LittleEndian.Uint64(reading[1:]))}
	}
	e.Name = u.name(e.Kind, u.take(nameSize))
	if idsSize+entriesSize > 0 || flags&flagSameEntries != 0 {
		e.Members, err = u.members(flags, u.take(idsSize), u.take(entriesSize))
	}
	return e, flags&flagDetails != 0, err
}

func (u *unpacker) members(flags uint64, ids, entries []byte) (*Members, error) {
	const both = flagMoreIDs | flagSameEntries
	if flags&flagMoreIDs != 0 {
		ids = append(u.last.IDs, ids...)
	}
	if flags&flagSameEntries != 0 {
		entries = u.last.Entries
	}
	checked := flags&both == both && u.last.Entries != nil
	u.last = Members{IDs: ids, Entries: entries}
	if !checked && !u.last.Valid() {
		return nil, errDamaged
	}
	return &Members{IDs: slices.Clip(ids), Entries: entries}, nil
}

func (u *unpacker) take(size uint64) (taken []byte) {
	taken, u.rest = u.rest[:size:size], u.rest[size:]
	return taken
}

func (u *unpacker) name(kind Kind, text []byte) string {
	if known, ok := u.stageNames[string(text)]; ok || len(text) == 0 {
		return known
	}
	// Bytes pass through protobuf unchecked, and the strings made of them would not.
	name := strings.ToValidUTF8(string(text), "\uFFFD")
	if kind == Stage {
		u.stageNames[name] = name
	}
	return name
}
