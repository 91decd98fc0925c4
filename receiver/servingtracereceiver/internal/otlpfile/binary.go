package otlpfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// resourceTag begins each resource in an OTLP protobuf message: field 1, with a length.
const resourceTag = 0x0a

var errLostTrack = errors.New("it is damaged: a record does not begin where the one before it ends")

// isFramed reports whether each record has its length before it, in four bytes. The collector's
// file exporter writes that for protobuf, and for records that it compresses one by one.
func isFramed(head []byte) bool {
	if len(head) < 8 {
		return false
	}
	size, record := binary.BigEndian.Uint32(head), head[4:]
	isRecord := record[0] == resourceTag || bytes.HasPrefix(record, []byte(`{"`)) || unpack.IsCompressed(record)
	return size > 0 && size < 4*source.MaxRecordSize && isRecord
}

// isProtobuf reports whether a file is a bare message, as the body of an OTLP request is.
func isProtobuf(head []byte) bool {
	// The first resource's first field, and the tag and length of a span's trace id.
	const traceID = "\x0a\x10"
	if len(head) == 0 || head[0] != resourceTag {
		return false
	}
	_, width := binary.Uvarint(head[1:])
	return width > 0 && 1+width < len(head) && (head[1+width] == resourceTag || head[1+width] == 0x12) &&
		bytes.Contains(head, []byte(traceID))
}

// nextRecord reads up to a record's content. It returns the content's size, and what belongs before the content.
type nextRecord func(*bufio.Reader) (size uint64, prefix []byte, err error)

func nextFrame(content *bufio.Reader) (uint64, []byte, error) {
	var size uint32
	err := binary.Read(content, binary.BigEndian, &size)
	return uint64(size), nil, err
}

// nextField takes each resource of a message as a message of its own.
func nextField(content *bufio.Reader) (uint64, []byte, error) {
	tag, err := content.ReadByte()
	if err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(content)
	if err != nil || tag != resourceTag || size > math.MaxInt32 {
		return 0, nil, errLostTrack
	}
	return size, binary.AppendUvarint([]byte{resourceTag}, size), nil
}

func (r *reader) readRecords(content *bufio.Reader, next nextRecord) error {
	var record bytes.Buffer
	for number := int64(1); !r.isOver(); number++ {
		size, prefix, err := next(content)
		if errors.Is(err, io.EOF) {
			return nil
		}
		record.Reset()
		record.Write(prefix)
		var into io.Writer = &record
		if size > source.MaxRecordSize {
			r.skip(number, source.ErrOversize)
			into = io.Discard
		}
		if err == nil {
			_, err = io.CopyN(into, content, int64(size))
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			// Without a mark between records, a cut cannot be told from a damaged length that hides the rest.
			return errors.New("it is cut short or damaged: its last record is not whole")
		case err != nil:
			return err
		case size > 0 && size <= source.MaxRecordSize:
			r.position = number
			if err := r.addRecord(record.Bytes()); err != nil {
				r.skip(number, err)
			}
		}
	}
	return nil
}

func (r *reader) addRecord(record []byte) error {
	if unpack.IsCompressed(record) {
		content, err := unpack.Decompress(bufio.NewReader(bytes.NewReader(record)))
		if err == nil {
			record, err = io.ReadAll(io.LimitReader(content, source.MaxRecordSize+1))
		}
		if err != nil {
			return malformed(err)
		}
		if len(record) > source.MaxRecordSize {
			return source.ErrOversize
		}
	}
	var decoder ptrace.Unmarshaler = new(ptrace.ProtoUnmarshaler)
	if bytes.HasPrefix(record, []byte("{")) {
		decoder = new(ptrace.JSONUnmarshaler)
	}
	traces, err := decoder.UnmarshalTraces(record)
	if err == nil {
		r.add(traces, len(record))
		return nil
	}
	// One exporter can serve several signals, and nothing says which a record is of.
	if _, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(record); err == nil {
		return nil
	}
	return malformed(err)
}
