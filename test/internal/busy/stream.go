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

// stream is one process's file.
type stream struct {
	dir, run string
	pid      int

	file   *os.File
	writer *bufio.Writer
	err    error
}

// line adds a line whose kind and fields the format gives.
func (s *stream) line(at int64, format string, args ...any) {
	if s.writer == nil {
		s.file, s.err = os.Create(filepath.Join(s.dir, fmt.Sprintf("servingtrace-%s-%d-1-000001.jsonl", s.run, s.pid)))
		s.writer = bufio.NewWriterSize(s.file, 1<<20)
		s.line(at, `"header","format":"servingtrace-recorder","version":1,"engine":"vllm","run":%q,"host":"busy","pid":%d,"stream":1`, s.run, s.pid)
	}
	fmt.Fprintf(s.writer, `{"t":%d,"k":`, at)
	fmt.Fprintf(s.writer, format, args...)
	fmt.Fprintln(s.writer, "}")
}

func (s *stream) flush() error {
	if s.writer == nil {
		return nil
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
