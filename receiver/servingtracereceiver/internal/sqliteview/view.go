package sqliteview

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// The database header, from https://sqlite.org/fileformat2.html.
const (
	headerMagic      = "SQLite format 3\x00"
	headerSize       = 100
	offsetPageSize   = 16
	offsetFileFormat = 18
	offsetCounter    = 24
	offsetPageCount  = 28
	offsetValidFor   = 92
	formatRollback   = 1
	formatWAL        = 2
)

// view presents one committed state of a database as a plain file.
type view struct {
	path     string
	file     *os.File
	opened   os.FileInfo
	pageSize int64
	size     int64
	counter  uint32
	// journaled is whether a transaction has been seen under way.
	journaled bool
	// wal is nil in rollback mode.
	wal *walReader

	blocks     recentBlocks
	prefetched map[int64][]byte
	wanted     []int64
	failure    error
}

func openView(path string, index *walIndex) (*view, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	v := &view{path: path, file: file}
	if err := v.begin(index); err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *view) close() {
	_ = v.file.Close()
	v.wal.close()
	v.blocks.release()
}

// begin fixes the state that the view shows.
func (v *view) begin(index *walIndex) (err error) {
	if v.opened, err = v.file.Stat(); err != nil {
		return err
	}
	header := make([]byte, headerSize)
	n, err := v.file.ReadAt(header, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	journal, err := undo(v.path, header, 0)
	if err != nil {
		return err
	}
	if n == 0 || journal.firstTransaction {
		return ErrEmpty
	}
	v.journaled = journal.found
	v.counter = binary.BigEndian.Uint32(header[offsetCounter:])
	if err := v.measure(header, n, index); err != nil {
		// A header read in the middle of a commit can look like any damage.
		if changed := v.verify(nil, 0); changed != nil {
			return changed
		}
		return err
	}
	return nil
}

func (v *view) measure(header []byte, headerLength int, index *walIndex) (err error) {
	if !bytes.HasPrefix(header, []byte(headerMagic)) {
		return ErrNotDatabase
	}
	if headerLength < headerSize {
		return ErrCutShort
	}
	if v.pageSize = int64(binary.BigEndian.Uint16(header[offsetPageSize:])); v.pageSize == 1 {
		v.pageSize = 1 << 16
	}
	if !validPageSize(v.pageSize) {
		return ErrNotDatabase
	}
	if header[offsetFileFormat] == formatWAL {
		if v.wal, err = openWAL(v.path+"-wal", v.pageSize, index); err != nil {
			return err
		}
		if index.pageCount > 0 {
			v.size = index.pageCount * v.pageSize
			return nil
		}
	}
	now, err := v.file.Stat()
	if err != nil {
		return err
	}
	v.size = now.Size()
	stated := int64(binary.BigEndian.Uint32(header[offsetPageCount:])) * v.pageSize
	if v.counter == binary.BigEndian.Uint32(header[offsetValidFor:]) && v.size < stated {
		return fmt.Errorf("%w: %d of %d bytes", ErrCutShort, v.size, stated)
	}
	return nil
}

func validPageSize(size int64) bool {
	return size >= 512 && size <= 1<<16 && size&(size-1) == 0
}

// Size implements SQLite's view of the file.
func (v *view) Size() (int64, error) { return v.size, nil }

// ReadAt implements SQLite's view of the file. SQLite reads within one page.
func (v *view) ReadAt(p []byte, offset int64) (int, error) {
	if v.failure == nil {
		v.failure = v.serve(p, offset)
	}
	if v.failure != nil {
		return 0, v.failure
	}
	if offset == 0 && len(p) > offsetFileFormat+1 {
		// The WAL is already merged in, so SQLite must not look for one.
		p[offsetFileFormat], p[offsetFileFormat+1] = formatRollback, formatRollback
	}
	return len(p), nil
}

func (v *view) readPage(p []byte, offset int64) error {
	page := offset/v.pageSize + 1
	if found, err := v.wal.read(p, page, offset%v.pageSize); found {
		return err
	}
	b, err := v.blocks.get(offset-offset%blockSize, v.load)
	if err != nil {
		return err
	}
	if v.wal.rewritten(page) {
		return ErrChanged
	}
	copy(p, b.data[offset-b.offset:])
	return nil
}

func (v *view) load(b *block) error {
	n, err := v.file.ReadAt(b.data, b.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	clear(b.data[n:])
	return v.verify(b.data, b.offset)
}

// verify makes data, just read from the main file at offset, show the view's
// state, or returns ErrChanged.
func (v *view) verify(data []byte, offset int64) error {
	if v.wal.live() {
		return v.wal.verify()
	}
	// The journal must be read after the data, and the counter after the journal:
	// a page reaches the journal before it changes, and the counter changes
	// before the journal goes.
	journal, err := undo(v.path, data, offset)
	if err != nil {
		return err
	}
	counter := journal.counter
	if counter == nil {
		counter = make([]byte, 4)
		if _, err := v.file.ReadAt(counter, offsetCounter); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if binary.BigEndian.Uint32(counter) != v.counter || (v.journaled && !journal.found) {
		return ErrChanged
	}
	if v.journaled = journal.found; v.journaled {
		return nil
	}
	// A rollback or a checkpoint writes pages and can leave the counter alone.
	now, err := v.file.Stat()
	if err != nil {
		return err
	}
	if now.Size() != v.opened.Size() || !now.ModTime().Equal(v.opened.ModTime()) {
		return ErrChanged
	}
	return v.wal.verifyStillEmpty()
}
