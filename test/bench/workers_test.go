//go:build e2e && linux

package bench

import (
	"testing"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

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
	sink := startSinks(b).grpc
	fewDir, fewRows := write(2, 45_000)
	manyDir, manyRows := write(64, 2_000)
	var few, many cost
	for b.Loop() {
		few.servingtrace(b, "export", fewDir, "--endpoint", sink, "--max-rate", "0")
		many.servingtrace(b, "export", manyDir, "--endpoint", sink, "--max-rate", "0")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(many.over(few)*float64(fewRows)/float64(manyRows), "x-2-workers")
	b.ReportMetric(many.peakMB, "peak-MB")
}
