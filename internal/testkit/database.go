package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/require"
)

// Row is one row of a profiler file. One without a Name goes into the Mstx table.
type Row struct {
	Name       string
	Start, End int64
	Thread     int64
	Text       string
}

// Process is the content of one profiler file.
type Process struct {
	Host        string
	PID, Parent int64
	// Meta holds further rows of the Meta table.
	Meta map[string]string
	Rows []Row
	// LinesFile is the name of a recorder's file, whose Rows are its lines. It is empty for a database.
	LinesFile string
}

const schema = `
	CREATE TABLE IF NOT EXISTS Meta (name TEXT,value TEXT,slice TEXT);
	CREATE TABLE IF NOT EXISTS slice (id INTEGER PRIMARY KEY AUTOINCREMENT, timestamp INTEGER, duration INTEGER, name TEXT, depth INTEGER,
		track_id INTEGER, cat TEXT, args TEXT, cname TEXT, end_time INTEGER, flag_id TEXT, pid INTEGER, tid INTEGER);
	CREATE TABLE IF NOT EXISTS Mstx (message TEXT, flag INTEGER, markId INTEGER, timestamp INTEGER, endTimestamp INTEGER, pid INTEGER, tid INTEGER)`

// Writer writes a file as msServiceProfiler does: with a rollback journal, one
// commit for each handful of rows, and no busy timeout.
type Writer struct {
	Path string
	Conn *sqlite3.Conn
	pid  int64
}

// Create starts a process's file in dir, without its rows, or reopens it.
func (p Process) Create(dir string) (*Writer, error) {
	if p.LinesFile != "" {
		return &Writer{Path: filepath.Join(dir, p.LinesFile)}, os.MkdirAll(dir, 0o755)
	}
	w := &Writer{Path: filepath.Join(dir, fmt.Sprintf("ms_service_%s-%d.db", p.Host, p.PID)), pid: p.PID}
	err := os.MkdirAll(dir, 0o755)
	if err != nil {
		return nil, err
	}
	if w.Conn, err = sqlite3.OpenFlags(w.Path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE); err != nil {
		return nil, err
	}
	statements := "PRAGMA busy_timeout=0; PRAGMA synchronous=OFF; BEGIN;" + schema +
		fmt.Sprintf(";INSERT INTO Meta VALUES ('hostname', %s, ''), ('ppid', '%d', '')", sqlite3.Quote(p.Host), p.Parent)
	for name, value := range p.Meta {
		statements += fmt.Sprintf(",(%s, %s, '')", sqlite3.Quote(name), sqlite3.Quote(value))
	}
	return w, w.Conn.Exec(statements + ";COMMIT")
}

// Append commits rows.
func (w *Writer) Append(rows ...Row) error {
	if w.Conn == nil {
		return appendLines(w.Path, rows)
	}
	if err := w.Conn.Exec("BEGIN"); err != nil {
		return err
	}
	if err := w.Insert(rows...); err != nil {
		return err
	}
	if err := w.Conn.Exec("COMMIT"); err != nil {
		return err
	}
	// On a fake clock, commits follow each other faster than the kernel's clock ticks.
	return os.Chtimes(w.Path, time.Time{}, time.Now())
}

// Insert adds rows to the transaction under way.
func (w *Writer) Insert(rows ...Row) error {
	slice, _, err := w.Conn.Prepare("INSERT INTO slice (timestamp, end_time, pid, tid, args, name, duration) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?2 - ?1)")
	if err != nil {
		return err
	}
	defer slice.Close()
	mstx, _, err := w.Conn.Prepare("INSERT INTO Mstx (timestamp, endTimestamp, pid, tid, message, flag) VALUES (?1, ?2, ?3, ?4, ?5, length(?6) + 1)")
	if err != nil {
		return err
	}
	defer mstx.Close()
	for _, r := range rows {
		stmt := slice
		if r.Name == "" {
			stmt = mstx
		}
		for i, value := range []int64{r.Start, r.End, w.pid, r.Thread} {
			_ = stmt.BindInt64(i+1, value) // A failed binding fails the statement.
		}
		_, _ = stmt.BindText(5, r.Text), stmt.BindText(6, r.Name)
		if err := stmt.Exec(); err != nil {
			return err
		}
	}
	return nil
}

// Write writes whole files into a new folder and returns it.
func Write(t testing.TB, processes ...Process) string {
	t.Helper()
	dir := t.TempDir()
	WriteInto(t, dir, processes...)
	return dir
}

// WriteInto writes whole files into dir.
func WriteInto(t testing.TB, dir string, processes ...Process) {
	t.Helper()
	for _, p := range processes {
		w, err := p.Create(dir)
		require.NoError(t, err)
		require.NoError(t, w.Append(p.Rows...))
		require.NoError(t, w.Conn.Close())
	}
}

// Load returns a recording's rows as ordinary SQLite reads them from a copy.
func Load(t testing.TB, recording string) []Process {
	t.Helper()
	return LoadFolder(t, Copy(t, recording))
}

// LoadFolder is Load for a folder that may be changed.
func LoadFolder(t testing.TB, dir string) (processes []Process) {
	t.Helper()
	for _, path := range Databases(t, dir) {
		conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
		require.NoError(t, err)
		require.NoError(t, conn.Exec(schema))
		p := Process{Meta: map[string]string{}}
		query(t, conn, "SELECT name, value FROM Meta", func(stmt *sqlite3.Stmt) {
			switch stmt.ColumnText(0) {
			case "hostname":
				p.Host = stmt.ColumnText(1)
			case "ppid":
				p.Parent = stmt.ColumnInt64(1)
			default:
				p.Meta[stmt.ColumnText(0)] = stmt.ColumnText(1)
			}
		})
		query(t, conn, `SELECT name, timestamp, end_time, tid, args, pid FROM slice
			UNION ALL SELECT '', timestamp, endTimestamp, tid, message, pid FROM Mstx`, func(stmt *sqlite3.Stmt) {
			p.Rows = append(p.Rows, Row{stmt.ColumnText(0), stmt.ColumnInt64(1), stmt.ColumnInt64(2), stmt.ColumnInt64(3), stmt.ColumnText(4)})
			p.PID = stmt.ColumnInt64(5)
		})
		require.NoError(t, conn.Close())
		if p.PID == 0 { // A process without rows can still be the parent of others.
			p.PID, _ = strconv.ParseInt(strings.TrimSuffix(path[strings.LastIndex(path, "-")+1:], ".db"), 10, 64)
		}
		processes = append(processes, p)
	}
	return append(processes, loadLines(t, dir)...)
}

func query(t testing.TB, conn *sqlite3.Conn, statement string, visit func(*sqlite3.Stmt)) {
	t.Helper()
	stmt, _, err := conn.Prepare(statement)
	require.NoError(t, err)
	for stmt.Step() {
		visit(stmt)
	}
	require.NoError(t, stmt.Close())
}
