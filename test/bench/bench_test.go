//go:build e2e && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

var (
	recording = flag.String("recording", "", "a vLLM recording with slice tables (default: one from testdata, 100 times over)")
	sqlite    = flag.String("sqlite", "sqlite3", "the SQLite shell")
)

func input(b *testing.B) string {
	if *recording != "" {
		return *recording
	}
	return repeat(b, testkit.Prof(b, "serve-stall"), 100)
}

// repeat returns a copy of a recording that is some times as long, with shifted times and fresh ids.
func repeat(b *testing.B, from string, times int) string {
	dir := b.TempDir()
	require.NoError(b, os.CopyFS(dir, os.DirFS(from)))
	query := func(path, statement string) (first, last, rows int64) {
		output, err := exec.Command(*sqlite, "-separator", " ", path, statement+"; SELECT min(end_time), max(end_time), max(id) FROM slice").CombinedOutput()
		require.NoError(b, err, string(output))
		_, err = fmt.Sscan(string(output), &first, &last, &rows)
		require.NoError(b, err)
		return first, last, rows
	}
	period, rows := int64(0), map[string]int64{}
	for _, path := range testkit.Databases(b, dir) {
		var first, last int64
		first, last, rows[path] = query(path, "")
		period = max(period, last-first+1e9)
	}
	for path, count := range rows {
		for turn := 1; turn < times; turn++ {
			query(path, fmt.Sprintf(`PRAGMA synchronous=OFF; INSERT INTO slice (timestamp, duration, name, cat, args, end_time, pid, tid)
				SELECT timestamp + %[1]d, duration, name, cat, replace(args, 'cmpl-', 'cmpl-%[2]d'), end_time + %[1]d, pid, tid FROM slice WHERE id <= %[3]d`,
				int64(turn)*period, turn, count))
		}
	}
	return dir
}

func BenchmarkExport(b *testing.B) {
	dir, sink := input(b), startSink(b)
	var floor, export cost
	for b.Loop() {
		floor.scan(b, dir)
		export.servingtrace(b, "export", dir, "--endpoint", sink, "--max-rate", "0")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(export.over(floor), "x-floor")
	b.ReportMetric(export.cpu.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(export.peakMB, "peak-RSS-MB")
}

func BenchmarkReport(b *testing.B) {
	dir := input(b)
	var floor, report cost
	for b.Loop() {
		floor.scan(b, dir)
		report.servingtrace(b, "report", dir, "--out", b.TempDir(), "--no-perfetto")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(report.over(floor), "x-floor")
	b.ReportMetric(report.cpu.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(report.peakMB, "peak-RSS-MB")
}

func BenchmarkTenTimesAsLong(b *testing.B) {
	dir, sink := input(b), startSink(b)
	longer := repeat(b, dir, 10)
	var short, long cost
	for b.Loop() {
		short.servingtrace(b, "export", dir, "--endpoint", sink, "--max-rate", "0")
		long.servingtrace(b, "export", longer, "--endpoint", sink, "--max-rate", "0")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(long.over(short), "x-cpu")
	b.ReportMetric(long.peakMB/short.peakMB, "x-memory")
}

// BenchmarkManyWorkers gives the cost of a row with 64 worker files, as a multiple of that with 2.
func BenchmarkManyWorkers(b *testing.B) {
	write := func(workers, steps int) (dir string, rows int) {
		v := testkit.NewVLLM()
		v.Serve(0, "a", "a", steps)
		processes := []testkit.Process{v.Front, v.Engine}
		for rank := range workers {
			worker := testkit.Process{Host: v.Engine.Host, PID: int64(100 + rank), Parent: v.Engine.PID}
			for step := range steps {
				for i, stage := range []string{"prepare input", "forward", "post process", "sample"} {
					at := float64(6+10*step+2*i) + float64(rank)/1000
					worker.Add(stage, at, at+1.9, `{"type": 2}`)
				}
			}
			processes = append(processes, worker)
		}
		for _, p := range processes {
			rows += len(p.Rows)
		}
		return testkit.Write(b, processes...), rows
	}
	sink := startSink(b)
	fewDir, fewRows := write(2, 45_000)
	manyDir, manyRows := write(64, 2_000)
	var few, many cost
	for b.Loop() {
		few.servingtrace(b, "export", fewDir, "--endpoint", sink, "--max-rate", "0")
		many.servingtrace(b, "export", manyDir, "--endpoint", sink, "--max-rate", "0")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(many.over(few)*float64(fewRows)/float64(manyRows), "x-2-workers")
	b.ReportMetric(many.peakMB, "peak-RSS-MB")
}
