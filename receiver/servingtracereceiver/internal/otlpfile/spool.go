package otlpfile

import (
	"math"
	"os"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// spoolMemory is how many bytes a spool holds before it needs a temporary file.
const spoolMemory = 4 << 20

// Spool holds batches of spans until a recording has come to their time, whatever their order in the files.
type Spool struct {
	Scratch *unpack.Scratch
	// Newest is the latest end of a span.
	Newest int64
	// Shift moves each span as it is released.
	Shift time.Duration

	batches            []spooled
	inMemory, fileSize int64
	file               *os.File
}

// spooled is a batch as protobuf: in data, or else at a place in the file.
type spooled struct {
	start, end   int64
	data         []byte
	offset, size int64
}

// Add keeps a batch.
func (s *Spool) Add(traces ptrace.Traces) error {
	data, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	batch := spooled{start: math.MaxInt64, offset: s.fileSize, size: int64(len(data))}
	for span := range spansOf(traces) {
		batch.start = min(batch.start, int64(span.StartTimestamp()))
		batch.end = max(batch.end, int64(span.EndTimestamp()))
	}
	s.Newest = max(s.Newest, batch.end)
	if s.inMemory+batch.size <= spoolMemory {
		s.inMemory += batch.size
		batch.data = data
	} else if err := s.write(data); err != nil {
		return err
	}
	s.batches = append(s.batches, batch)
	return nil
}

func (s *Spool) write(data []byte) error {
	if s.file == nil {
		path, err := s.Scratch.Place("spans", "a temporary file")
		if err != nil {
			return err
		}
		if s.file, err = s.Scratch.Create(path); err != nil {
			return err
		}
	}
	s.fileSize += int64(len(data))
	_, err := s.file.Write(data)
	return err
}

// Release gives send the batches with a span between two times, as they were before the shift.
func (s *Spool) Release(from, to int64, send func(ptrace.Traces) error) (err error) {
	s.batches = slices.DeleteFunc(s.batches, func(batch spooled) bool {
		if err != nil || batch.start > to || batch.end < from {
			return false
		}
		var traces ptrace.Traces
		if traces, err = s.load(batch); err == nil {
			err = send(traces)
		}
		return true
	})
	return err
}

func (s *Spool) load(batch spooled) (ptrace.Traces, error) {
	if batch.data == nil {
		batch.data = make([]byte, batch.size)
		if _, err := s.file.ReadAt(batch.data, batch.offset); err != nil {
			return ptrace.Traces{}, err
		}
	}
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(batch.data)
	if err != nil {
		return traces, err
	}
	for span := range spansOf(traces) {
		Move(span, s.Shift)
	}
	return traces, nil
}

// Oldest returns the earliest start of a span that it holds, or zero.
func (s *Spool) Oldest() (oldest int64) {
	for _, batch := range s.batches {
		if oldest == 0 || batch.start < oldest {
			oldest = batch.start
		}
	}
	return oldest
}

// IsEmpty reports whether every batch has been released.
func (s *Spool) IsEmpty() bool { return len(s.batches) == 0 }

// Close closes the temporary file, which goes with its scratch folder.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
