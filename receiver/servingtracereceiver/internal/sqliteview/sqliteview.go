// Package sqliteview reads an SQLite file that another process is writing,
// without taking a lock and without writing anything.
//
// msServiceProfiler's writer has no busy timeout: once a reader's lock makes a
// commit fail, it never commits again. So SQLite never opens the file here. It
// is given a read-only view of the pages of one committed state, and the view
// checks after each read from disk that the state is still the same.
package sqliteview

import (
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs/readervfs"
)

var (
	// ErrChanged means that the writer committed during the read. Whatever was
	// read before it is sound, and the next Read goes on from the newer state.
	ErrChanged = errors.New("the file changed while it was read")
	// ErrEmpty means that nothing has been committed yet.
	ErrEmpty = errors.New("the file is empty")
	// ErrNotDatabase means that the file does not begin as SQLite's do.
	ErrNotDatabase = errors.New("the file is not an SQLite database")
	// ErrCutShort means that the file is smaller than its header says.
	ErrCutShort = errors.New("the file is cut short")
)

// Schema qualifies names that every database has, such as sqlite_schema.
const Schema = "recording"

var (
	viewSerial atomic.Int64
	// spare holds a connection to no file. Opening one costs as much as reading a thousand rows.
	spare = make(chan *sqlite3.Conn, 1)
)

// File is a database on disk. It holds no descriptor between reads, and is not
// safe for concurrent use.
type File struct {
	path string
	// wal is kept so that each frame is checksummed once, not once a read.
	wal walIndex
	// wanted holds the first pages of the last read, if the writer overtook it.
	wanted []int64
}

// NewFile returns the database at path, which must not be a symbolic link:
// the journal and the WAL lie beside the real file.
func NewFile(path string) *File {
	return &File{path: path}
}

// Read calls query with a connection to the newest committed state, which it has
// attached under the name Schema.
func (f *File) Read(query func(*sqlite3.Conn) error) error {
	v, err := openView(f.path, &f.wal)
	if err != nil {
		return err
	}
	defer v.close()
	if f.wanted != nil {
		if err := v.prefetch(f.wanted); err != nil {
			return err
		}
	}

	name := "servingtrace-" + strconv.FormatInt(viewSerial.Add(1), 10)
	readervfs.Create(name, v)
	defer readervfs.Delete(name)
	err = run(name, query)
	f.wanted = nil
	if errors.Is(v.failure, ErrChanged) {
		f.wanted = v.wanted
	}
	if err != nil && v.failure != nil {
		// SQLite reports every failure of the view as a mere I/O error.
		return v.failure
	}
	return err
}

func run(view string, query func(*sqlite3.Conn) error) (err error) {
	var conn *sqlite3.Conn
	select {
	case conn = <-spare:
	default:
		if conn, err = sqlite3.OpenFlags(":memory:", sqlite3.OPEN_READONLY|sqlite3.OPEN_URI); err != nil {
			return err
		}
	}
	err = conn.Exec("ATTACH 'file:" + view + "?vfs=reader' AS " + Schema + "; PRAGMA " + Schema + ".cache_size=32")
	if err == nil {
		err = query(conn)
	}
	if conn.Exec("DETACH "+Schema) == nil {
		select {
		case spare <- conn:
			return err
		default:
		}
	}
	return errors.Join(err, conn.Close())
}
