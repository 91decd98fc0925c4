// Package kineto builds torch profiler traces for tests. It is apart from testkit
// so that fuzzing need not instrument SQLite.
package kineto

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Base is the baseTimeNanoseconds of a Trace.
const Base = 1_767_189_312_000_000_000

// Trace builds a trace as Kineto writes it. Times are microseconds from Base.
type Trace struct {
	PID, Rank, World int
	// Host events are written before Device events.
	Host, Device []string
	launches     int
}

// New returns the trace of an engine with one worker.
func New() *Trace { return &Trace{PID: 77, World: 1} }

func traceEvent(category, name string, pid, tid int, start, length float64, args string) string {
	return fmt.Sprintf(`  {
    "ph": "X", "cat": "%s", "name": "%s", "pid": %d, "tid": %d,
    "ts": %.3f, "dur": %.3f,
    "args": {
      %s
    }
  }`, category, name, pid, tid, start, length, args)
}

// Add adds an event of the main thread. Like Kineto, it does not escape the name.
func (tr *Trace) Add(category, name string, start, length float64) {
	tr.Host = append(tr.Host, traceEvent(category, name, tr.PID, tr.PID, start, length, `"External id": 1, "Ev Idx": 2`))
}

// Mark adds an annotation, and its copy on the device's timeline.
func (tr *Trace) Mark(name string, start, length float64) {
	tr.Add("user_annotation", name, start, length)
	tr.Device = append(tr.Device, traceEvent("gpu_user_annotation", name, 0, 7, start, length, `"External id": 1`))
}

// Launch adds a call that launches a kernel at one time, which runs at another.
func (tr *Trace) Launch(at float64, kernel string, start, length float64) {
	tr.launches++
	args := fmt.Sprintf(`"stream": 7, "correlation": %d, "grid": [1, 1, 1]`, tr.launches)
	tr.Device = append(tr.Device,
		traceEvent("kernel", kernel, 0, 7, start, length, args),
		traceEvent("cuda_runtime", "cudaLaunchKernel", tr.PID, tr.PID, at, 1, args))
}

// Step adds a marker of 1 ms, whose one kernel runs from 2 ms to 10 ms after its start.
func (tr *Trace) Step(marker string, start float64) {
	tr.Mark(marker, start, 1000)
	tr.Launch(start+500, "gemm", start+2000, 8000)
}

// JSON returns the file's text.
func (tr *Trace) JSON() []byte {
	return fmt.Appendf(nil, `{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0}],
  "distributedInfo": {"rank": %d, "world_size": %d},
  "baseTimeNanoseconds": %d,
  "traceEvents": [
%s
  ],
  "traceName": "trace.json"
}`, tr.Rank, tr.World, int64(Base), strings.Join(append(tr.Host[:len(tr.Host):len(tr.Host)], tr.Device...), ",\n"))
}

// Write writes the trace into a folder, gzipped if the name says so, and returns its path.
func (tr *Trace) Write(t testing.TB, dir, name string) string {
	t.Helper()
	data, path := tr.JSON(), filepath.Join(dir, name)
	if filepath.Ext(name) == ".gz" {
		data = Gzip(t, data)
	}
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// Gzip returns data packed.
func Gzip(t testing.TB, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}
