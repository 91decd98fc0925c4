package store

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// Version is the format of what is written. A record is this byte, the CRC-32C of the
// rest, and a gob stream of a zero value and the real one. Gob matches fields by name,
// so adding a field to a stored type needs no new version; renaming one or changing
// its meaning does.
const Version = 2

const envelopeSize = 5

// ErrDamaged means that stored state cannot be trusted.
var ErrDamaged = errors.New("the stored state is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encoder keeps its gob stream open, because a new one spends half its time growing its
// buffer. A stream describes its types only once, so each record repeats its opening.
type encoder[T any] struct {
	stream  *gob.Encoder
	opening []byte
	// record is being written, and has had so many messages.
	record   []byte
	messages int
}

func (e *encoder[T]) Write(message []byte) (int, error) {
	e.record, e.messages = append(e.record, message...), e.messages+1
	return len(message), nil
}

// encode returns a record that the caller may keep.
func (e *encoder[T]) encode(value *T) (record []byte, err error) {
	if e.stream == nil {
		e.stream, e.record = gob.NewEncoder(e), []byte{Version, 0, 0, 0, 0}
		err = e.stream.Encode(new(T))
		e.opening = slices.Clip(e.record)
	}
	e.record, e.messages = e.opening, 0
	if err == nil {
		err = e.stream.Encode(value)
	}
	if err != nil || e.messages > 1 {
		// The value brought a type that the opening lacks, and that the stream would not describe again.
		e.stream = nil
	}
	if err != nil {
		return nil, err
	}
	record, e.record = e.record, nil
	binary.BigEndian.PutUint32(record[1:], crc32.Checksum(record[envelopeSize:], castagnoli))
	return record, nil
}

func decode(data []byte, value any) error {
	const advice = "delete the component's file in the storage directory to start afresh"
	if len(data) < envelopeSize {
		return fmt.Errorf("%w: a record is missing; %s", ErrDamaged, advice)
	}
	if data[0] > Version {
		return fmt.Errorf("the stored state has format %d and this version reads up to %d: upgrade, or %s", data[0], Version, advice)
	}
	if data[0] < Version {
		return fmt.Errorf("the stored state has format %d, which no release wrote: %s", data[0], advice)
	}
	if binary.BigEndian.Uint32(data[1:]) != crc32.Checksum(data[envelopeSize:], castagnoli) {
		return fmt.Errorf("%w: a checksum differs; %s", ErrDamaged, advice)
	}
	// Gob makes a map as large as the stream claims, so a pass that keeps nothing checks the counts first.
	for _, values := range [][2]any{{nil, nil}, {nil, value}} {
		stream := gob.NewDecoder(bytes.NewReader(data[envelopeSize:]))
		for _, into := range values {
			if err := stream.Decode(into); err != nil {
				return fmt.Errorf("%w: %w; %s", ErrDamaged, err, advice)
			}
		}
	}
	return nil
}
