package sqliteview

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
)

// The write-ahead log, from https://sqlite.org/fileformat2.html.
const (
	walHeaderSize   = 32
	frameHeaderSize = 24
	// The lowest bit of the magic number gives the checksums' byte order.
	walMagic = 0x377f0682
)

type walHeader [walHeaderSize]byte

// walPosition is the end of a commit.
type walPosition struct {
	end       int64
	checksum  [2]uint32
	pageCount int64
}

// walIndex locates the newest committed copy of each page in one run of the
// log. A reset of the log starts another run, with other salts in the header.
type walIndex struct {
	header walHeader
	walPosition
	pages map[int64]int64
}

// walReader reads the commits in its index and watches for later ones. A nil
// walReader is a database in rollback mode.
type walReader struct {
	path     string
	pageSize int64
	// file is nil if there is no log, or nothing in it.
	file  *os.File
	index *walIndex
	// newer holds the pages committed since the view began, up to scanned.
	newer   map[int64]int64
	scanned walPosition
}

func openWAL(path string, pageSize int64, index *walIndex) (*walReader, error) {
	w := &walReader{path: path, pageSize: pageSize, index: index, newer: map[int64]int64{}}
	file, header, err := w.openIfUsed()
	if file == nil {
		*index = walIndex{}
		return w, err
	}
	w.file = file
	if info, err := file.Stat(); err != nil {
		return w, err
	} else if header != index.header || info.Size() < index.end {
		start := walPosition{end: walHeaderSize, checksum: storedChecksum(header[24:])}
		*index = walIndex{header: header, walPosition: start, pages: map[int64]int64{}}
	}
	err = w.scan(&index.walPosition, index.pages)
	w.scanned = index.walPosition
	return w, err
}

// openIfUsed returns a nil file unless the log has a valid header.
func (w *walReader) openIfUsed() (*os.File, walHeader, error) {
	var header walHeader
	file, err := os.Open(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, header, nil
	}
	if err != nil {
		return nil, header, err
	}
	ok, err := readFull(file, header[:], 0)
	if !ok || !header.valid(w.pageSize) {
		_ = file.Close()
		return nil, header, err
	}
	return file, header, nil
}

func (h *walHeader) valid(pageSize int64) bool {
	return binary.BigEndian.Uint32(h[:])&^1 == walMagic &&
		int64(binary.BigEndian.Uint32(h[8:])) == pageSize &&
		h.checksum([2]uint32{}, h[:24]) == storedChecksum(h[24:])
}

func (h *walHeader) checksum(sum [2]uint32, data []byte) [2]uint32 {
	var order binary.ByteOrder = binary.LittleEndian
	if h[3]&1 == 1 {
		order = binary.BigEndian
	}
	for ; len(data) >= 8; data = data[8:] {
		sum[0] += order.Uint32(data) + sum[1]
		sum[1] += order.Uint32(data[4:]) + sum[0]
	}
	return sum
}

func storedChecksum(data []byte) [2]uint32 {
	return [2]uint32{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
}

// scan adds the commits after at to pages, and moves at past them.
func (w *walReader) scan(at *walPosition, pages map[int64]int64) error {
	header := &w.index.header
	frame := make([]byte, frameHeaderSize+w.pageSize)
	uncommitted := map[int64]int64{}
	for offset, sum := at.end, at.checksum; ; {
		if ok, err := readFull(w.file, frame, offset); !ok || !bytes.Equal(frame[8:16], header[16:24]) {
			return err
		}
		sum = header.checksum(header.checksum(sum, frame[:8]), frame[frameHeaderSize:])
		if sum != storedChecksum(frame[16:]) {
			return nil
		}
		uncommitted[int64(binary.BigEndian.Uint32(frame))] = offset + frameHeaderSize
		offset += int64(len(frame))
		if pageCount := binary.BigEndian.Uint32(frame[4:]); pageCount != 0 {
			maps.Copy(pages, uncommitted)
			clear(uncommitted)
			*at = walPosition{end: offset, checksum: sum, pageCount: int64(pageCount)}
		}
	}
}

func (w *walReader) live() bool { return w != nil && w.file != nil }

func (w *walReader) close() {
	if w.live() {
		_ = w.file.Close()
	}
}

// read fills p from the log's copy of a page, if it has one.
func (w *walReader) read(p []byte, page, within int64) (found bool, err error) {
	if !w.live() {
		return false, nil
	}
	offset, found := w.index.pages[page]
	if !found {
		return false, nil
	}
	if ok, err := readFull(w.file, p, offset+within); err != nil {
		return true, err
	} else if !ok {
		return true, ErrChanged
	}
	return true, w.verifyRun()
}

// verify follows a read from the main file. It notes the pages that a
// checkpoint may have overwritten there: those of later commits.
func (w *walReader) verify() error {
	if err := w.scan(&w.scanned, w.newer); err != nil {
		return err
	}
	// A writer that closes deletes its log, and the next one starts another file.
	held, err := w.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(w.path); err != nil || !os.SameFile(held, named) {
		return ErrChanged
	}
	return w.verifyRun()
}

// verifyRun fails once the log is reset, which comes before any frame is reused.
func (w *walReader) verifyRun() error {
	var header walHeader
	if _, err := readFull(w.file, header[:], 0); err != nil {
		return err
	}
	if header != w.index.header {
		return ErrChanged
	}
	return nil
}

func (w *walReader) verifyStillEmpty() error {
	if w == nil {
		return nil
	}
	file, _, err := w.openIfUsed()
	if file == nil {
		return err
	}
	_ = file.Close()
	return ErrChanged
}

func (w *walReader) rewritten(page int64) bool {
	return w != nil && w.newer[page] != 0
}
