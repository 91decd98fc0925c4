package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/measure"
)

// A packed event begins with these numbers, as varints. Its values, name, ids and entries follow.
const (
	atKind = iota
	atRole
	atFlags
	atEnd
	atLength
	atThread
	atValueCount
	atNameSize
	atIDsSize
	atEntriesSize
	atBias
	numberCount
)

const (
	flagDetails = 1 << iota
	// flagSameEntries and flagMoreIDs refer to the last list before this one.
	flagSameEntries
	flagMoreIDs
)

// valueSize is a byte for the measurement and eight for the number.
const valueSize = 9

var errDamaged = errors.New("the packed events are damaged")

// pack appends the event. Its Process and Details travel apart, and what its list
// shares with the last one is not repeated.
func (e *Event) pack(data []byte, last *Members) []byte {
	var flags, bias int64
	var ids, entries []byte
	if e.Details != nil {
		flags |= flagDetails
	}
	if m := e.Members; m != nil {
		ids, entries, bias = m.IDs, m.Entries, m.Bias
		if shared := m.sharedIDBytes(last); shared > 0 {
			flags |= flagMoreIDs
			ids = ids[shared:]
		}
		if last != nil && bytes.Equal(entries, last.Entries) {
			flags |= flagSameEntries
			entries = nil
		}
	}
	numbers := [numberCount]int64{
		atKind: int64(e.Kind), atRole: int64(e.Role), atFlags: flags,
		atEnd: e.End, atLength: e.End - e.Start, atThread: e.Thread,
		atValueCount: int64(len(e.Values)), atNameSize: int64(len(e.Name)),
		atIDsSize: int64(len(ids)), atEntriesSize: int64(len(entries)), atBias: bias,
	}
	for _, number := range numbers {
		data = binary.AppendUvarint(data, uint64(number))
	}
	for _, value := range e.Values {
		data = append(data, byte(value.ID))
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(value.Number))
	}
	data = append(data, e.Name...)
	data = append(data, ids...)
	return append(data, entries...)
}

// usualSize is seldom less than what events take when they are packed.
func usualSize(events []Event) (size int) {
	const numbersSize = 28
	var last *Members
	for i := range events {
		e := &events[i]
		size += numbersSize + valueSize*len(e.Values) + len(e.Name)
		if e.Members != nil && e.Members != last {
			size += e.Members.SizeAfter(last)
			last = e.Members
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

// next returns an event, whose kind may be of a later version, and whether it has Details.
func (u *unpacker) next() (e Event, detailed bool, err error) {
	var n [numberCount]uint64
	for i := range n {
		var size int
		if n[i], size = binary.Uvarint(u.rest); size <= 0 {
			return e, false, errDamaged
		}
		u.rest = u.rest[size:]
	}
	if !plausible(&n, uint64(len(u.rest))) {
		return e, false, errDamaged
	}
	e = Event{
		Kind: Kind(n[atKind]), Role: Role(n[atRole]), Thread: int64(n[atThread]),
		Start: int64(n[atEnd] - n[atLength]), End: int64(n[atEnd]),
	}
	e.Values = u.values(n[atValueCount])
	e.Name = u.name(e.Kind, u.take(n[atNameSize]))
	if n[atIDsSize]+n[atEntriesSize] > 0 || n[atFlags]&flagSameEntries != 0 {
		e.Members, err = u.members(n[atFlags], int64(n[atBias]), u.take(n[atIDsSize]), u.take(n[atEntriesSize]))
	}
	return e, n[atFlags]&flagDetails != 0, err
}

// plausible reports whether the numbers can be those of an event, with so many bytes left.
func plausible(n *[numberCount]uint64, left uint64) bool {
	switch {
	case n[atKind] == 0 || max(n[atKind], n[atRole]) > math.MaxUint8:
		return false
	case n[atEnd] > LatestTime || n[atLength] > n[atEnd] || n[atBias] > maxBias:
		return false
	case max(n[atValueCount], n[atNameSize], n[atIDsSize], n[atEntriesSize]) > left:
		return false // Checked first, so that the sum below cannot overflow.
	}
	return n[atValueCount]*valueSize+n[atNameSize]+n[atIDsSize]+n[atEntriesSize] <= left
}

func (u *unpacker) values(count uint64) measure.Values {
	if count == 0 {
		return nil
	}
	values := make(measure.Values, count)
	for i := range values {
		packed := u.take(valueSize)
		values[i].ID = measure.ID(packed[0])
		values[i].Number = math.Float64frombits(binary.LittleEndian.Uint64(packed[1:]))
	}
	return values
}

func (u *unpacker) members(flags uint64, bias int64, ids, entries []byte) (*Members, error) {
	const both = flagMoreIDs | flagSameEntries
	if flags&flagMoreIDs != 0 {
		ids = append(u.last.IDs, ids...)
	}
	if flags&flagSameEntries != 0 {
		entries = u.last.Entries
	}
	checkedBefore := flags&both == both && u.last.Entries != nil && bias <= u.last.Bias
	u.last = Members{IDs: ids, Entries: entries, Bias: bias}
	if !checkedBefore && !u.last.Valid() {
		return nil, errDamaged
	}
	return &Members{IDs: slices.Clip(ids), Entries: entries, Bias: bias}, nil
}

func (u *unpacker) take(size uint64) (taken []byte) {
	taken, u.rest = u.rest[:size:size], u.rest[size:]
	return taken
}

func (u *unpacker) name(kind Kind, text []byte) string {
	if known, ok := u.stageNames[string(text)]; ok || len(text) == 0 {
		return known
	}
	name := ValidText(text)
	if kind == Stage {
		u.stageNames[name] = name
	}
	return name
}
