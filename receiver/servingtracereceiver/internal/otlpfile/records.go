package otlpfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const bufferSize = 64 << 10

var firstKey = regexp.MustCompile(`^\{ ?"(resource_?[SsMmLl]|batches"|data"|result")`)

// records cuts JSON text where a line begins a new top-level object, so that a broken
// one costs no other. It reads as one record after another, each ending in io.EOF.
type records struct {
	text *bufio.Reader
	// line counts the lines begun.
	line    int64
	midLine bool
	// rest is what is left of the piece of a line that was last taken from text.
	rest []byte
	// last is the record's last byte other than white space, or zero if it has none.
	last byte
	// isArray is whether the record is an array, whose objects may begin lines too.
	isArray bool
	// served counts the record's bytes, and parsed says how many of them the decoder is done with.
	served int64
	parsed func() int64
	// err is why text has ended.
	err error
}

// next skips what is left of the record, and reports whether another follows.
func (r *records) next() bool {
	r.isArray = false
	for more := r.last != 0; more; {
		more = r.fill()
	}
	r.rest, r.last, r.served = nil, 0, 0
	return r.fill()
}

func (r *records) Read(p []byte) (int, error) {
	if r.served-r.parsed() > source.MaxRecordSize {
		return 0, source.ErrOversize
	}
	if len(r.rest) == 0 && !r.fill() {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	r.served += int64(n)
	return n, nil
}

// fill takes the record's next piece of a line, or reports that it has none.
func (r *records) fill() bool {
	if r.err != nil {
		return false
	}
	if !r.midLine {
		r.skipFiller()
		if r.last != 0 && !r.isArray && r.beginsRecord() {
			return false
		}
		r.line++
	}
	piece, err := r.text.ReadSlice('\n')
	if r.midLine = errors.Is(err, bufio.ErrBufferFull); !r.midLine {
		r.err = err
	}
	if trimmed := bytes.TrimSpace(piece); len(trimmed) > 0 {
		r.isArray = r.isArray || (r.last == 0 && trimmed[0] == '[')
		r.last = max(trimmed[len(trimmed)-1], 1)
	}
	r.rest = piece
	return len(piece) > 0
}

// skipFiller drops what joining and rotating files leaves before a line.
func (r *records) skipFiller() {
	SkipZeros(r.text)
	if start, _ := r.text.Peek(len(textfile.ByteOrderMark)); string(start) == textfile.ByteOrderMark {
		_, _ = r.text.Discard(len(start))
	}
}

// SkipZeros drops the zero bytes with which a log begins if it was truncated under its writer.
func SkipZeros(text *bufio.Reader) {
	for {
		if first, err := text.Peek(1); err != nil || first[0] != 0 {
			return
		}
		buffered, _ := text.Peek(text.Buffered())
		_, _ = text.Discard(len(buffered) - len(bytes.TrimLeft(buffered, "\x00")))
	}
}

func (r *records) beginsRecord() bool {
	start, _ := r.text.Peek(16)
	if len(start) == 0 || start[0] != '{' {
		return false
	}
	valueMayFollow := r.last == ',' || r.last == '[' || r.last == ':'
	return !valueMayFollow || firstKey.Match(start)
}
