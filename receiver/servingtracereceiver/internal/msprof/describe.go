package msprof

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/sqliteview"
)

const (
	filePrefix = "ms_service_"
	// subfolder holds the slice files of a run. Its Mstx files lie one level up.
	subfolder = "Trace_Service"
)

var hostAndPID = regexp.MustCompile(`^` + filePrefix + `(.+)-(\d+)\.db$`)

// IsNamedAsRecording reports whether the profiler would give a file this name.
func IsNamedAsRecording(path string) bool {
	return strings.HasPrefix(filepath.Base(path), filePrefix)
}

// Describe implements source.File.
func (f *File) Describe() (description source.Description, err error) {
	err = f.query(func(conn *sqlite3.Conn) error {
		description, err = f.describe(conn)
		return err
	})
	return description, err
}

func (f *File) describe(conn *sqlite3.Conn) (source.Description, error) {
	d := source.Description{Run: runOf(f.path), Streams: make([]source.Extent, len(tables))}
	present, err := tableNames(conn)
	if err != nil {
		return d, err
	}
	if err := f.refuseOtherKinds(present); err != nil {
		return d, err
	}
	if present["Meta"] {
		if err := f.readMeta(conn, &d); err != nil {
			return d, err
		}
	}
	if d.Process.Host == "" && !IsNamedAsRecording(f.path) {
		return d, fmt.Errorf("%w: it names no host in a Meta table", source.ErrForeign)
	}
	for i, t := range tables {
		if !present[t.name] {
			continue
		}
		var pid int64
		if d.Streams[i], pid, err = t.extent(conn); err != nil {
			return d, err
		}
		d.Process.PID = max(d.Process.PID, pid)
		if err := f.detectEngine(conn, i, d.Streams[i]); err != nil {
			return d, err
		}
		d.RowsOfNoEngine += f.rowsOfNoEngine[i]
	}
	d.Engine, d.IsRank = f.engine, f.isRank
	return d, f.completeFromName(&d)
}

func runOf(path string) string {
	folder := filepath.Dir(path)
	if filepath.Base(folder) == subfolder {
		return filepath.Dir(folder)
	}
	return folder
}

func tableNames(conn *sqlite3.Conn) (map[string]bool, error) {
	present := map[string]bool{}
	statement := "SELECT name FROM " + sqliteview.Schema + ".sqlite_schema WHERE type = 'table'"
	err := eachRow(conn, statement, func(stmt *sqlite3.Stmt) bool {
		present[stmt.ColumnText(0)] = true
		return true
	})
	return present, err
}

// refuseOtherKinds names the databases that lie beside recordings and share table names with them.
func (f *File) refuseOtherKinds(present map[string]bool) error {
	name := filepath.Base(f.path)
	switch {
	case present["MsprofTxEx"]:
		return fmt.Errorf("CANN's msproftx.db is %w", source.ErrUnsupported)
	case present["Kernel"], present["Api"]:
		return fmt.Errorf("%w: it holds MSPTI operator data, which is read only under its own name, "+
			"ascend_service_profiler_<host>-<pid>.db", source.ErrForeign)
	case name == "profiler.db", present["batch"], present["request"]:
		return fmt.Errorf("%w: it is the output of msServiceProfiler's parser; "+
			"use the ms_service_*.db files that it was made from", source.ErrForeign)
	}
	return nil
}

func (f *File) readMeta(conn *sqlite3.Conn, d *source.Description) error {
	// Rows are written again each time profiling starts: the last ones hold.
	const statement = `SELECT name, value FROM Meta
		WHERE name IN ('hostname', 'ppid', 'dpRankId', 'service_type', 'Role', 'npuBlockNum') AND octet_length(value) < 256`
	simulated := false
	err := eachRow(conn, statement, func(stmt *sqlite3.Stmt) bool {
		switch value := stmt.ColumnText(1); stmt.ColumnText(0) {
		case "hostname":
			d.Process.Host = event.ShortText(value)
		case "ppid":
			d.Process.Parent = stmt.ColumnInt64(1)
		case "dpRankId":
			d.Process.Rank = value
		case "Role":
			// A flexible instance's requests each say which side they are on.
			d.Process.Side = map[string]string{"1": semconv.Prefill, "2": semconv.Decode}[value]
		case "npuBlockNum":
			f.options.CacheBlocks = stmt.ColumnFloat(1)
		case "service_type":
			simulated = value == "liuren_simulation"
		}
		return true
	})
	if simulated {
		return fmt.Errorf("a simulator's output is %w", source.ErrUnsupported)
	}
	return err
}

// completeFromName finds the pid of an idle process, which has no rows and can
// still be the parent of others.
func (f *File) completeFromName(d *source.Description) error {
	match := hostAndPID.FindStringSubmatch(filepath.Base(f.path))
	if d.Process.Host == "" {
		if match == nil || d.Process.PID == 0 {
			return source.ErrNotYet
		}
		d.Process.Host = match[1]
	}
	if d.Process.PID == 0 {
		if match == nil {
			return source.ErrNotYet
		}
		d.Process.PID, _ = strconv.ParseInt(match[2], 10, 64)
	}
	return nil
}

// detectEngine looks at new rows until one shows the engine.
func (f *File) detectEngine(conn *sqlite3.Conn, table int, extent source.Extent) error {
	if f.engine == "" && f.examined[table] != extent.Last {
		err := tables[table].scan(conn, f.examined[table], func(at source.Cursor, r *row.Row, _ int, err error) bool {
			if f.examined[table] = at; err == nil {
				f.engine, f.isRank = vocabulary.Detect(r), vocabulary.IsOfRank(r)
			}
			if f.engine == "" {
				f.rowsOfNoEngine[table]++
			}
			return f.engine == ""
		})
		if errors.Is(err, source.ErrRewritten) {
			f.examined[table], f.rowsOfNoEngine[table] = source.Cursor{}, 0
			return source.ErrBusy
		}
		if err != nil {
			return err
		}
	}
	if f.engine != "" && !vocabulary.Supports(f.engine) {
		return fmt.Errorf("it was recorded by %s, which is %w", f.engine, source.ErrUnsupported)
	}
	return nil
}
