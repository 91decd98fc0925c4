package msprof

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// beginningRows names the rows that tell of a request's arrival or queueing, in any engine.
var beginningRows = []string{"httpReq", "encode", "decodeReq", "Enqueue"}

// Skim implements source.Skimmer. SQLite passes over the other rows.
func (f *File) Skim(engine string, visit func(*event.Event)) error {
	translator := vocabulary.New(engine, f.options)
	var r row.Row
	skimRow := func(t table, stmt *sqlite3.Stmt) {
		r.Start, r.Thread = stmt.ColumnInt64(1), stmt.ColumnInt64(3)
		r.End = plausibleEnd(r.Start, stmt.ColumnInt64(2))
		if _, err := t.parse(stmt, &r); err == nil {
			events, _ := translator.Translate(&r) // Reading reports the bad rows.
			for i := range events {
				visit(&events[i])
			}
		}
	}
	description, err := f.Describe()
	for i, extent := range description.Streams {
		if err != nil || extent == (source.Extent{}) {
			continue
		}
		err = f.query(func(conn *sqlite3.Conn) error {
			conn.Limit(sqlite3.LIMIT_LENGTH, source.MaxRecordSize)
			return eachRow(conn, tables[i].selectBeginnings(), func(stmt *sqlite3.Stmt) bool {
				skimRow(tables[i], stmt)
				return true
			})
		})
	}
	return err
}

func (t table) selectBeginnings() string {
	tests := slices.Clone(beginningRows)
	for i, name := range tests {
		if t.name == "slice" {
			tests[i] = fmt.Sprintf("name = '%s'", name)
		} else {
			tests[i] = fmt.Sprintf("instr(%s, '%s')", t.text, name)
		}
	}
	return fmt.Sprintf("SELECT rowid, timestamp, %s, tid, %s, %s FROM %s WHERE %s",
		t.end, t.rowName, t.text, t.name, strings.Join(tests, " OR "))
}
