package busy

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// partSize is the size at which the recorder begins another file.
const partSize = 16 << 20

// stream is one process's files.
type stream struct {
	dir, run string
	pid      int
	// header holds the first line's fields, but for those above.
	header string

	// earlierParts counts the files before this one, and size this one's bytes.
	earlierParts, size int

	file   *os.File
	writer *bufio.Writer
	err    error
}

// line adds a line whose kind and fields the format gives.
func (s *stream) line(at int64, format string, args ...any) {
	if s.writer == nil {
		name := fmt.Sprintf("servingtrace-%s-%d-1-%06d.jsonl", s.run, s.pid, s.earlierParts+1)
		file, err := os.Create(filepath.Join(s.dir, name))
		s.file, s.err = file, cmp.Or(s.err, err)
		s.writer = bufio.NewWriterSize(s.file, 1<<20)
		s.line(at, `"header","format":"servingtrace-recorder","run":%q,"pid":%d,"stream":1,%s`, s.run, s.pid, s.header)
	}
	fmt.Fprintf(s.writer, `{"t":%d,"k":`, at)
	written, _ := fmt.Fprintf(s.writer, format, args...) // An error shows when it is flushed.
	s.size += written
	fmt.Fprintln(s.writer, "}")
}

// endFullPart reports whether the next line begins a new file.
func (s *stream) endFullPart() bool {
	if s.size < partSize {
		return false
	}
	s.err = s.close()
	s.file, s.writer, s.size = nil, nil, 0
	s.earlierParts++
	return true
}

func (s *stream) flush() error {
	if s.writer == nil {
		return s.err
	}
	return cmp.Or(s.err, s.writer.Flush())
}

func (s *stream) close() error {
	if s.file == nil {
		return s.err
	}
	return errors.Join(s.flush(), s.file.Close())
}

func withComma(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ',')
}

func appendNumber(list []byte, number int) []byte {
	return strconv.AppendInt(withComma(list), int64(number), 10)
}
