package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strings"
)

const (
	flagDetails = 1 << iota
	flagSameMembers
)

var errDamaged = errors.New("the packed events are damaged")

// pack appends an event's numbers as varints, then its figures, name and members.
// Its Process and Details travel apart, and members that equal the last are not repeated.
func (e *Event) pack(data []byte, last Members) []byte {
	flags, members := 0, e.Members
	if e.Details != nil {
		flags |= flagDetails
	}
	if len(members) > 0 && bytes.Equal(members, last) {
		flags, members = flags|flagSameMembers, nil
	}
	for _, number := range [...]int64{
		int64(e.Kind), int64(e.Role), int64(flags), e.End, e.End - e.Start, e.Thread,
		int64(len(e.Figures)), int64(len(e.Name)), int64(len(members)),
	} {
		data = binary.AppendUvarint(data, uint64(number))
	}
	for _, r := range e.Figures {
		data = binary.LittleEndian.AppendUint64(append(data, byte(r.Figure)), math.Float64bits(r.Value))
	}
	return append(append(data, e.Name...), members...)
}

// unpacker reads packed events. Their Members point into its data.
type unpacker struct {
	rest        []byte
	lastMembers Members
	// stageNames saves a string for each of the most frequent events.
	stageNames map[string]string
}

func newUnpacker(data []byte) *unpacker {
	return &unpacker{rest: data, stageNames: map[string]string{}}
}

func (u *unpacker) next() (e Event, detailed bool, err error) {
	const readingSize = 9
	var numbers [9]uint64
	for i := range numbers {
		var n int
		if numbers[i], n = binary.Uvarint(u.rest); n <= 0 {
			return e, false, errDamaged
		}
		u.rest = u.rest[n:]
	}
	kind, end, length, readings, nameSize, membersSize := numbers[0], numbers[3], numbers[4], numbers[6], numbers[7], numbers[8]
	left := uint64(len(u.rest))
	if kind == 0 || kind >= uint64(len(kindNames)) || end > LatestTime || length > end ||
		max(readings, nameSize, membersSize) > left || readings*readingSize+nameSize+membersSize > left {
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
	if membersSize > 0 {
		u.lastMembers = u.take(membersSize)
		if !u.lastMembers.Valid() {
			return e, false, errDamaged
		}
	}
	if membersSize > 0 || numbers[2]&flagSameMembers != 0 {
		e.Members = u.lastMembers
	}
	return e, numbers[2]&flagDetails != 0, nil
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
