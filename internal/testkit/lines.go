package testkit

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// loadLines returns the recorder's files in a folder. A row's Name is its line's kind.
func loadLines(t testing.TB, dir string) (processes []Process) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "servingtrace-*.jsonl"))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		p := Process{LinesFile: filepath.Base(path)}
		for text := range strings.Lines(string(data)) {
			var line struct {
				K      string
				T, PID int64
			}
			require.NoError(t, json.Unmarshal([]byte(text), &line))
			p.PID = max(p.PID, line.PID)
			p.Rows = append(p.Rows, Row{Name: line.K, End: line.T, Text: strings.TrimSuffix(text, "\n")})
		}
		processes = append(processes, p)
	}
	return processes
}

// appendLines creates the file with its first lines, as the recorder does.
func appendLines(path string, rows []Row) error {
	var text strings.Builder
	for _, r := range rows {
		text.WriteString(r.Text + "\n")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text.String())
	// On a fake clock, writes follow each other faster than the kernel's clock ticks.
	now := time.Now()
	return errors.Join(err, file.Close(), os.Chtimes(path, now, now), os.Chtimes(filepath.Dir(path), now, now))
}
