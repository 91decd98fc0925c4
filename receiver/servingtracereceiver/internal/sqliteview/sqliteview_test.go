package sqliteview

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newDatabase returns a writer of a table that is several blocks long, with version 10 in every row.
func newDatabase(t testing.TB, mode string, rows string) (path string, writer *sqlite3.Conn) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "test.db")
	writer, err := sqlite3.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, writer.Close()) })
	require.NoError(t, writer.Exec(`PRAGMA page_size=512; PRAGMA synchronous=NORMAL; PRAGMA journal_mode=`+mode+`; PRAGMA cache_size=10; CREATE TABLE t (version, padding);
		INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < `+rows+`) SELECT 10, zeroblob(200) FROM n;
		PRAGMA wal_checkpoint(TRUNCATE)`))
	return path, writer
}

// scan counts the rows of each version, and calls midway after the first row.
func scan(file *File, midway func()) (map[int]int, error) {
	versions := map[int]int{}
	return versions, file.Read(func(conn *sqlite3.Conn) error {
		stmt, _, err := conn.Prepare("SELECT version FROM t")
		if err != nil {
			return err
		}
		for first := true; stmt.Step(); first = false {
			if versions[stmt.ColumnInt(0)]++; first {
				midway()
			}
		}
		return stmt.Close()
	})
}

func TestAReadShowsOneCommittedStateOrFails(t *testing.T) {
	const update, touch = "UPDATE t SET version = 11;", "CREATE TABLE other (a);"
	for name, test := range map[string]struct {
		mode, before, midway string
		changed              bool
		after                int
	}{
		"commit":                    {"DELETE", "", update, true, 11},
		"commit, journal kept":      {"PERSIST", "", update, true, 11},
		"spill":                     {"DELETE", "", "BEGIN;" + update, false, 10},
		"spill, then commit":        {"DELETE", "BEGIN;" + update, "COMMIT", true, 11},
		"spill, then rollback":      {"DELETE", "BEGIN;" + update, "ROLLBACK", true, 10},
		"WAL commit":                {"WAL", touch, "PRAGMA wal_autocheckpoint=0;" + update, true, 11},
		"WAL commit elsewhere":      {"WAL", touch, "INSERT INTO other VALUES (1)", false, 10},
		"WAL spill":                 {"WAL", touch, "BEGIN;" + update, false, 10},
		"WAL checkpoint":            {"WAL", touch, update + "PRAGMA wal_checkpoint", true, 11},
		"WAL reset":                 {"WAL", touch, update + "PRAGMA wal_checkpoint(RESTART); DROP TABLE other", true, 11},
		"WAL truncated":             {"WAL", touch, update + "PRAGMA wal_checkpoint(TRUNCATE)", true, 11},
		"WAL that was empty":        {"WAL", "", update + "PRAGMA wal_checkpoint", true, 11},
		"WAL reset under its pages": {"WAL", "PRAGMA wal_autocheckpoint=0; UPDATE t SET padding = randomblob(200)", "PRAGMA wal_checkpoint(RESTART);" + update, true, 11},
	} {
		t.Run(name, func(t *testing.T) {
			path, writer := newDatabase(t, test.mode, "2000")
			require.NoError(t, writer.Exec(test.before))
			file := NewFile(path)
			versions, err := scan(file, func() { require.NoError(t, writer.Exec(test.midway)) })
			assert.Zero(t, versions[11], "rows of another state were seen")
			if test.changed {
				require.ErrorIs(t, err, ErrChanged)
			} else {
				require.NoError(t, err)
				assert.Equal(t, 2000, versions[10])
			}

			versions, err = scan(file, func() {})
			require.NoError(t, err)
			assert.Equal(t, map[int]int{test.after: 2000}, versions)
		})
	}
}

func TestAReaderSlowerThanTheWriterStillGetsThrough(t *testing.T) {
	for _, mode := range []string{"DELETE", "WAL"} {
		path, writer := newDatabase(t, mode, "2000")
		file, version, err := NewFile(path), 0, ErrChanged
		// The writer commits, and resets its log, in the middle of every attempt.
		for attempt := 0; attempt < 10 && errors.Is(err, ErrChanged); attempt++ {
			err = file.Read(func(conn *sqlite3.Conn) error {
				require.NoError(t, writer.Exec("INSERT INTO t VALUES (12, zeroblob(400)); PRAGMA wal_checkpoint(TRUNCATE)"))
				stmt, _, err := conn.Prepare("SELECT version FROM t WHERE rowid = 1000")
				if err != nil {
					return err
				}
				if stmt.Step() {
					version = stmt.ColumnInt(0)
				}
				return stmt.Close()
			})
		}
		require.NoError(t, err, mode)
		assert.Equal(t, 10, version)
	}
}

// FuzzSideFiles damages a journal or a log. The read may fail, but must end.
func FuzzSideFiles(f *testing.F) {
	var databases [2][]byte
	suffixes := [2]string{"-journal", "-wal"}
	for i, change := range []struct{ mode, statement string }{{"DELETE", "BEGIN; UPDATE t SET version = 11"}, {"WAL", "UPDATE t SET version = 11 WHERE rowid < 9"}} {
		path, writer := newDatabase(f, change.mode, "60")
		require.NoError(f, writer.Exec(change.statement))
		side, err := os.ReadFile(path + suffixes[i])
		require.NoError(f, err)
		databases[i], err = os.ReadFile(path)
		require.NoError(f, err)
		f.Add(uint8(i), side)
	}
	f.Fuzz(func(t *testing.T, kind uint8, side []byte) {
		path := filepath.Join(t.TempDir(), "test.db")
		require.NoError(t, os.WriteFile(path, databases[kind%2], 0o600))
		require.NoError(t, os.WriteFile(path+suffixes[kind%2], side, 0o600))
		_, err := scan(NewFile(path), func() {})
		assert.NotErrorIs(t, err, ErrChanged, "nothing changes, so a retry would never end")
	})
}
