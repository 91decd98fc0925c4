package msprof

import (
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// table is one of the two layouts of rows. A file can hold both.
type table struct {
	name string
	// The rest are SQL expressions. Only slice has a column for the row's name.
	end, rowName, text string
}

// The order is that of the stored cursors.
var tables = [...]table{
	{name: "slice", end: "end_time", rowName: "name", text: "args"},
	{name: "Mstx", end: "endTimestamp", rowName: "''", text: "message"},
}

// rowVisitor gets a row or the reason why it is skipped, and says whether to go on.
type rowVisitor func(at source.Cursor, r *row.Row, length int, err error) bool

// scan visits the rows after a cursor, or returns source.ErrRewritten if the
// cursor's own row has changed.
func (t table) scan(conn *sqlite3.Conn, after source.Cursor, visit rowVisitor) error {
	// SQLite then refuses an oversize value before it loads it.
	conn.Limit(sqlite3.LIMIT_LENGTH, source.MaxRecordSize)
	if after.Position != 0 {
		if at, _, err := t.find(conn, fmt.Sprint("WHERE rowid = ", after.Position)); err != nil {
			return err
		} else if at != after {
			return source.ErrRewritten
		}
	}
	var r row.Row
	for more := true; more; {
		statement := fmt.Sprintf("SELECT rowid, timestamp, %s, tid, %s, %s FROM %s WHERE rowid > %d",
			t.end, t.rowName, t.text, t.name, after.Position)
		err := eachRow(conn, statement, func(stmt *sqlite3.Stmt) bool {
			r.Start, r.Thread = stmt.ColumnInt64(1), stmt.ColumnInt64(3)
			r.End = plausibleEnd(r.Start, stmt.ColumnInt64(2))
			after = source.Cursor{Position: stmt.ColumnInt64(0), End: r.End}
			length, err := t.parse(stmt, &r)
			return visit(after, &r, length, err)
		})
		if !errors.Is(err, sqlite3.TOOBIG) {
			return err
		}
		if after, _, err = t.find(conn, fmt.Sprintf("WHERE rowid > %d ORDER BY rowid", after.Position)); err != nil {
			return err
		}
		more = visit(after, &row.Row{}, 0, source.ErrOversize)
	}
	return nil
}

// plausibleEnd returns a row's end, or zero if its times cannot be true. A start of zero is a lost one.
func plausibleEnd(start, end int64) int64 {
	const longestSpan = int64(30 * 24 * time.Hour)
	if end > 0 && start > end+int64(time.Millisecond) {
		return 0 // The clock was set back while it ran, so its start is no time to go by.
	}
	end = max(start, end)
	if start < 0 || end > event.LatestTime || (start > 0 && end-start > longestSpan) {
		return 0
	}
	return end
}

func (t table) parse(stmt *sqlite3.Stmt, r *row.Row) (length int, err error) {
	r.Name = stmt.ColumnRawText(4)
	text := stmt.ColumnRawText(5)
	switch {
	case r.End == 0:
		err = errors.New("its times are missing or absurd")
	case t.name != "Mstx":
		err = r.ParseSlice(r.Name, text)
	default:
		err = r.ParseMstx(text)
	}
	if err != nil {
		return len(text), fmt.Errorf("%w: %w", source.ErrMalformed, err)
	}
	return len(text), nil
}

// extent also returns the pid in the table's first row.
func (t table) extent(conn *sqlite3.Conn) (extent source.Extent, pid int64, err error) {
	if extent.First, pid, err = t.find(conn, "ORDER BY rowid"); err != nil {
		return extent, 0, err
	}
	extent.Last, _, err = t.find(conn, "ORDER BY rowid DESC")
	return extent, pid, err
}

func (t table) lastEndingBy(conn *sqlite3.Conn, end int64) (source.Cursor, error) {
	cursor, _, err := t.find(conn, fmt.Sprintf("WHERE %s <= %d ORDER BY rowid DESC", t.end, end))
	return cursor, err
}

func (t table) find(conn *sqlite3.Conn, clause string) (cursor source.Cursor, pid int64, err error) {
	statement := fmt.Sprintf("SELECT rowid, timestamp, %s, pid FROM %s %s LIMIT 1", t.end, t.name, clause)
	err = eachRow(conn, statement, func(stmt *sqlite3.Stmt) bool {
		cursor = source.Cursor{Position: stmt.ColumnInt64(0), End: plausibleEnd(stmt.ColumnInt64(1), stmt.ColumnInt64(2))}
		pid = stmt.ColumnInt64(3)
		return false
	})
	return cursor, pid, err
}

func eachRow(conn *sqlite3.Conn, statement string, visit func(*sqlite3.Stmt) bool) error {
	stmt, _, err := conn.Prepare(statement)
	if err != nil {
		return err
	}
	for stmt.Step() {
		if !visit(stmt) {
			break
		}
	}
	err = stmt.Err()
	_ = stmt.Close() // It only repeats the error of the last step.
	return err
}
