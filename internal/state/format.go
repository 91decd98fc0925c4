package state

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"
)

// Version is the format of what is written. A stored value is this byte, the CRC-32C
// of the rest, and an S2 block of CBOR in which each field goes by the number in its tag.
//
// Adding a field needs no new version. Changing what a number means does, with a migration.
const Version = 3

// gobVersion is the released format before it: one gob stream for each record.
const gobVersion = 2

const headerSize = 5

var (
	// ErrDamaged means that stored state cannot be trusted.
	ErrDamaged = errors.New("the stored state is damaged")
	// ErrNewer means that a later version wrote the state.
	ErrNewer = errors.New("the stored state is of a later version")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The options are constant and valid, so neither mode can fail.
var (
	encoding, _ = cbor.EncOptions{OmitEmpty: cbor.OmitEmptyGoValue}.UserBufferEncMode()
	decoding, _ = cbor.DecOptions{
		MaxArrayElements: 1 << 30,
		MaxMapPairs:      1 << 30,
		IntDec:           cbor.IntDecConvertSignedOrFail,
		UTF8:             cbor.UTF8DecodeInvalid, // A path need not be valid UTF-8.
	}.DecMode()
)

// Part is one stored value.
type Part []byte

// Deferred gives a value only when it is encoded, so that a large save does not hold all of its values at once.
type Deferred func() any

const largestKeptBuffer = 4 << 20

// buffers holds the memory in which values are encoded.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Encode returns a value as it is stored. Compression matters: one step's list is nearly the same as the last.
func Encode(value any) (Part, error) {
	if deferred, ok := value.(Deferred); ok {
		value = deferred()
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= largestKeptBuffer {
			buffers.Put(buffer)
		}
	}()
	buffer.Reset()
	if err := encoding.MarshalToBuffer(value, buffer); err != nil {
		return nil, err
	}
	buffer.Grow(s2.MaxEncodedLen(buffer.Len()))
	body := s2.Encode(buffer.AvailableBuffer(), buffer.Bytes())
	return slices.Concat(binary.BigEndian.AppendUint32([]byte{Version}, crc32.Checksum(body, castagnoli)), body), nil
}

// Decode reads the part into a pointer. Its error wraps ErrDamaged or ErrNewer.
func (p Part) Decode(into any) error {
	body, err := p.body(Version)
	if err != nil {
		return err
	}
	if body, err = s2.Decode(nil, body); err == nil {
		err = decoding.Unmarshal(body, into)
	}
	if err != nil {
		return Damaged(err.Error())
	}
	return nil
}

// DecodeFormat2 reads a record of format 2, which is a gob stream of a zero value and the real one.
func (p Part) DecodeFormat2(into any) error {
	body, err := p.body(gobVersion)
	if err != nil {
		return err
	}
	// Gob makes a map as large as the stream claims, so a pass that keeps nothing checks the counts first.
	for _, targets := range [][]any{{nil, nil}, {nil, into}} {
		stream := gob.NewDecoder(bytes.NewReader(body))
		for _, target := range targets {
			if err := stream.Decode(target); err != nil {
				return Damaged(err.Error())
			}
		}
	}
	return nil
}

func (p Part) body(version byte) ([]byte, error) {
	switch {
	case len(p) < headerSize:
		return nil, Damaged("a record is missing")
	case binary.BigEndian.Uint32(p[1:]) != crc32.Checksum(p[headerSize:], castagnoli):
		return nil, Damaged("a checksum differs")
	case p[0] > Version:
		return nil, fmt.Errorf("%w: it has format %d and this version reads up to %d", ErrNewer, p[0], Version)
	case p[0] != version:
		return nil, Damaged(fmt.Sprintf("a record has format %d where %d belongs", p[0], version))
	}
	return p[headerSize:], nil
}

// Damaged returns an error that wraps ErrDamaged.
func Damaged(cause string) error {
	return fmt.Errorf("%w: %s", ErrDamaged, cause)
}

// Renumber copies one value into another of a different type, matching their fields
// by the numbers in their tags. A migration thereby needs only to tag the old type.
func Renumber(from, into any) error {
	part, err := Encode(from)
	if err != nil {
		return err
	}
	return part.Decode(into)
}
