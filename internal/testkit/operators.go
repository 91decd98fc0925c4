package testkit

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/require"
)

// Execute runs SQL on a database, which it creates if need be.
func Execute(t testing.TB, path, statements string) {
	t.Helper()
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	require.NoError(t, err)
	require.NoError(t, conn.Exec("PRAGMA synchronous=OFF; BEGIN;"+statements+";COMMIT"))
	require.NoError(t, conn.Close())
}

// OperatorsFile returns the path of a process's file of operators.
func OperatorsFile(dir, host string, pid int64) string {
	return filepath.Join(dir, fmt.Sprintf("ascend_service_profiler_%s-%d.db", host, pid))
}
