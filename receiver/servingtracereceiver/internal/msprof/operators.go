package msprof

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/ncruces/go-sqlite3"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/sqliteview"
)

// OperatorsName matches the name of a file of operators, which alone says whose they are.
var OperatorsName = regexp.MustCompile(`^ascend_service_profiler_(.+)-(\d{1,10})\.db$`)

// earliestTime is in the year 2001. A time before it is zero for "not measured", or a device's raw counter.
const earliestTime = 1_000_000_000_000_000_000

// The order is that of the stored cursors.
var operatorTables = [...]struct {
	name string
	kind event.Kind
}{{"Kernel", event.KernelRan}, {"Communication", event.Communicated}}

// Operators is the database of what one process ran on its device. It implements source.File.
type Operators struct {
	*File
	// tables has the zero table for one that has not appeared.
	tables [len(operatorTables)]table
	// misshapen is set for a table that lacks a column. Its rows have no times, and so are skipped.
	misshapen [len(operatorTables)]bool
}

// OpenOperators returns the database at path, whose name must match OperatorsName. It does not touch the disk.
func OpenOperators(path string) *Operators {
	return &Operators{File: Open(path, vocabulary.Options{})}
}

// Describe implements source.File. The engine and the parent are in the process's other file.
func (o *Operators) Describe() (source.Description, error) {
	name := OperatorsName.FindStringSubmatch(filepath.Base(o.path))
	d := source.Description{Run: runOf(o.path), Streams: make([]source.Extent, len(operatorTables))}
	d.Process = event.Process{Host: event.ShortText([]byte(name[1])), Parent: event.Unknown}
	d.Process.PID, _ = strconv.ParseInt(name[2], 10, 64) // The pattern allows only digits.
	err := o.query(func(conn *sqlite3.Conn) error {
		present, err := tableNames(conn)
		for i, t := range operatorTables {
			if err != nil || !present[t.name] {
				continue
			}
			if err = o.learnShape(conn, i); err == nil {
				d.Streams[i], _, err = o.tables[i].extent(conn)
			}
		}
		return err
	})
	return d, err
}

// learnShape presents a table under the columns of a serving table, with the device as the thread.
func (o *Operators) learnShape(conn *sqlite3.Conn, stream int) error {
	name, found := operatorTables[stream].name, 0
	err := eachRow(conn, "PRAGMA "+sqliteview.Schema+".table_info("+name+")", func(stmt *sqlite3.Stmt) bool {
		switch stmt.ColumnText(1) {
		case "name", "start", "end", "deviceId":
			found++
		}
		return true
	})
	columns := fmt.Sprintf(`name, deviceId AS tid, iif(start > %[1]d AND "end" >= start, start, 0) AS timestamp,
		iif(start > %[1]d AND "end" >= start, "end", 0) AS end_time`, earliestTime)
	if o.misshapen[stream] = found < 4; o.misshapen[stream] {
		columns = "'' AS name, 0 AS tid, 0 AS timestamp, 0 AS end_time"
	}
	view := fmt.Sprintf("(SELECT rowid AS rowid, 0 AS pid, %s FROM %s)", columns, name)
	o.tables[stream] = table{name: view, end: "end_time", rowName: "name", text: "''"}
	return err
}

// Read implements source.File.
func (o *Operators) Read(request source.Request, visit func(source.Record)) error {
	of := operatorTables[request.Stream]
	names := map[string]string{}
	events := make([]event.Event, 1)
	each := func(at source.Cursor, r *row.Row, _ int, err error) bool {
		record := source.Record{Cursor: at, Err: err}
		if o.misshapen[request.Stream] {
			record.Err = fmt.Errorf("%w: the table %s lacks name, start, end or deviceId", source.ErrMalformed, of.name)
		}
		if record.Err == nil {
			name, known := names[string(r.Name)]
			if !known {
				name = event.ShortText(r.Name)
				names[name] = name
			}
			events[0] = event.Event{Kind: of.kind, Start: r.Start, End: r.End, Thread: r.Thread, Name: name}
			record.Events = events
		}
		visit(record)
		request.After = at
		request.Limit--
		return request.Limit > 0
	}
	return o.query(func(conn *sqlite3.Conn) error { return o.tables[request.Stream].scan(conn, request.After, each) })
}

// Locate implements source.File.
func (o *Operators) Locate(stream int, end int64) (source.Cursor, error) {
	return o.locate(o.tables[stream], end)
}
