package recorder

import (
	"bufio"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// place is the end of a line. The cursor's position is the line's number.
type place struct {
	source.Cursor
	offset int64
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// scan moves on through whole lines while visit returns true. A last line without
// its newline is still being written. An oversize line comes as nil.
func (p *place) scan(file io.ReaderAt, visit func(text []byte) bool) error {
	reader := readers.Get().(*bufio.Reader)
	defer readers.Put(reader)
	reader.Reset(io.NewSectionReader(file, p.offset, math.MaxInt64-p.offset))
	var long []byte
	for size := 0; ; {
		text, err := reader.ReadSlice('\n')
		if size += len(text); size > source.MaxRecordSize {
			text = nil
		} else if size > len(text) || err != nil {
			long = append(long, text...)
			text = long
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		p.Position++
		p.End = timeOf(text)
		p.offset += int64(size)
		if !visit(text) {
			return nil
		}
		size, long = 0, long[:0]
	}
}

// endsLine reports whether the place is still between two lines.
func (p *place) endsLine(file io.ReaderAt) bool {
	if p.offset == 0 {
		return true
	}
	var last [1]byte
	_, err := file.ReadAt(last[:], p.offset-1)
	return err == nil && last[0] == '\n'
}
