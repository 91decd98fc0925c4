// Package msprof reads the ms_service_*.db files that msServiceProfiler writes.
package msprof

import (
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/sqliteview"
)

// attempts bounds how often one call starts again because the writer committed.
const attempts = 20

// File is one process's database. It implements source.File.
type File struct {
	path     string
	database *sqliteview.File
	options  vocabulary.Options

	engine string
	isRank bool
	// examined is how far each table has been searched for the engine.
	examined [len(tables)]source.Cursor
	// rowsOfNoEngine counts the rows of each table that were searched in vain.
	rowsOfNoEngine [len(tables)]int
}

// Open returns the database at path. It does not touch the disk.
func Open(path string, options vocabulary.Options) *File {
	return &File{path: path, database: sqliteview.NewFile(path), options: options}
}

// Declare implements source.File.
func (f *File) Declare() source.Declaration {
	return source.Declaration{Kind: source.Switchable, Companions: []string{f.path + "-wal", f.path + "-journal"}}
}

// Traits implements source.File.
func (*File) Traits(engine string) event.Traits { return vocabulary.Traits(engine) }

// Read implements source.File.
func (f *File) Read(request source.Request, visit func(source.Record)) error {
	translator := vocabulary.New(request.Engine, f.options)
	size := 0
	return f.query(func(conn *sqlite3.Conn) error {
		return tables[request.Stream].scan(conn, request.After, func(at source.Cursor, r *row.Row, length int, err error) bool {
			record := source.Record{Cursor: at, Thread: r.Thread, Err: err}
			if err == nil {
				if record.Events, err = translator.Translate(r); err != nil {
					record.Err = fmt.Errorf("%w: %w", source.ErrMalformed, err)
				} else {
					record.Account = translator.Doubts()
				}
			}
			if record.Err != nil && at.End > 0 {
				record.Events = translator.Unreadable(r, at.End)
			}
			visit(record)
			request.After = at
			request.Limit--
			size += length
			return request.Limit > 0 && size < source.ChunkSize
		})
	})
}

// Locate implements source.File.
func (f *File) Locate(stream int, end int64) (source.Cursor, error) {
	return f.locate(tables[stream], end)
}

func (f *File) locate(t table, end int64) (cursor source.Cursor, err error) {
	err = f.query(func(conn *sqlite3.Conn) error {
		cursor, err = t.lastEndingBy(conn, end)
		return err
	})
	return cursor, err
}

// query runs again from the newer state whenever the writer commits under it.
func (f *File) query(query func(*sqlite3.Conn) error) error {
	for range attempts {
		err := f.database.Read(query)
		switch {
		case errors.Is(err, sqliteview.ErrChanged):
			continue
		case errors.Is(err, sqliteview.ErrEmpty):
			return source.ErrNotYet
		case errors.Is(err, sqliteview.ErrNotDatabase) && !IsNamedAsRecording(f.path):
			return fmt.Errorf("%w: %w", source.ErrForeign, err)
		case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
			return fmt.Errorf("the database is damaged: %w", err)
		}
		return err
	}
	return source.ErrBusy
}
