package sqliteview

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
)

// The rollback journal, from https://sqlite.org/fileformat2.html.
const (
	journalMagic      = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
	journalHeaderSize = 28
	// recordsToEnd as a segment's record count means all that follow.
	recordsToEnd = 0xffffffff
)

// journalState is what a pass over the journal found.
type journalState struct {
	// found is whether the main file may hold uncommitted pages. The writer may
	// be in a commit, wedged or dead; the last committed state is the same.
	found bool
	// firstTransaction is whether that state is an empty file.
	firstTransaction bool
	// counter is the committed change counter, if the journal holds page 1.
	counter []byte
}

// undo lays the journal's copies of committed pages over data, which was read
// at offset from the database at path.
func undo(path string, data []byte, offset int64) (journalState, error) {
	file, err := os.Open(path + "-journal")
	if errors.Is(err, fs.ErrNotExist) {
		return journalState{}, nil
	}
	if err != nil {
		return journalState{}, err
	}
	defer file.Close()

	first, err := readSegment(file, 0)
	if first == nil {
		// The header is completed before the first write to the main file.
		return journalState{}, err
	}
	state := journalState{found: true, firstTransaction: first.originalPages == 0}
	err = first.eachPage(file, func(number int64, page []byte) {
		if number == 1 {
			state.counter = bytes.Clone(page[offsetCounter:][:4])
		}
		if at := (number-1)*first.pageSize - offset; at >= 0 && at < int64(len(data)) {
			copy(data[at:], page)
		}
	})
	if err != nil {
		return journalState{}, err
	}
	// Some journal modes reuse the file for the next transaction.
	if again, err := readSegment(file, 0); err != nil {
		return journalState{}, err
	} else if again == nil || again.nonce != first.nonce {
		return journalState{}, ErrChanged
	}
	return state, nil
}

// segment is a header and the records after it. Each cache spill starts one.
type segment struct {
	offset        int64
	records       uint32
	nonce         uint32
	originalPages uint32
	sectorSize    int64
	pageSize      int64
}

// readSegment returns nil where there is no complete header.
func readSegment(journal io.ReaderAt, offset int64) (*segment, error) {
	var header [journalHeaderSize]byte
	if ok, err := readFull(journal, header[:], offset); !ok || string(header[:8]) != journalMagic {
		return nil, err
	}
	word := func(at int) uint32 { return binary.BigEndian.Uint32(header[at:]) }
	s := &segment{
		offset: offset, records: word(8), nonce: word(12), originalPages: word(16),
		sectorSize: int64(word(20)), pageSize: int64(word(24)),
	}
	if !validPageSize(s.pageSize) || s.sectorSize < 32 || s.sectorSize > 1<<16 {
		return nil, nil
	}
	return s, nil
}

// eachPage visits the records of this and later segments, up to the first that
// is incomplete: its page has not been changed in the main file yet.
func (s *segment) eachPage(journal io.ReaderAt, visit func(number int64, page []byte)) (err error) {
	sectorSize, pageSize := s.sectorSize, s.pageSize
	record := make([]byte, 4+pageSize+4)
	page := record[4 : 4+pageSize]
	for s != nil {
		offset := s.offset + sectorSize
		for n := uint32(0); n < s.records || s.records == recordsToEnd; n++ {
			if ok, err := readFull(journal, record, offset); !ok {
				return err
			}
			if journalChecksum(s.nonce, page) != binary.BigEndian.Uint32(record[4+pageSize:]) {
				return nil
			}
			visit(int64(binary.BigEndian.Uint32(record)), page)
			offset += int64(len(record))
		}
		s, err = readSegment(journal, (offset+sectorSize-1)/sectorSize*sectorSize)
	}
	return err
}

func journalChecksum(nonce uint32, page []byte) uint32 {
	sum := nonce
	for i := len(page) - 200; i > 0; i -= 200 {
		sum += uint32(page[i])
	}
	return sum
}

// readFull reports whether p was filled. The end of the file is no error.
func readFull(r io.ReaderAt, p []byte, offset int64) (bool, error) {
	n, err := r.ReadAt(p, offset)
	if n == len(p) || errors.Is(err, io.EOF) {
		return n == len(p), nil
	}
	return false, err
}
