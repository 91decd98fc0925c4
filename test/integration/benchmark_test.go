//go:build unix

package integration_test

import (
	"context"
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpuSeconds returns what one reading of a folder costs, garbage collection included.
func cpuSeconds(b *testing.B, dir string) float64 {
	runtime.GC() // Or it would pay for the reading before it.
	before := cpuTime(b)
	_, err := offline.NewJob(dir).Run(b.Context(), func(context.Context, ptrace.Traces) error { return nil })
	require.NoError(b, err)
	return (cpuTime(b) - before).Seconds()
}

func BenchmarkMindIEBatchOf256(b *testing.B) {
	m := testkit.NewMindIE(1)
	ids := make([]string, 256)
	for i := range ids {
		ids[i] = fmt.Sprint("endpoint_common_", i)
	}
	m.Serve(0, 0, 20, 300, ids...)
	dir, rows := testkit.Write(b, m.Processes()...), len(m.Daemon.Rows)+len(m.Workers[0].Rows)
	*m = testkit.MindIE{}
	seconds := 0.0
	for b.Loop() {
		seconds += cpuSeconds(b, dir)
	}
	b.ReportMetric(float64(rows*b.N)/seconds, "rows/cpu-s")
}

// BenchmarkCostByBatchSize gives the cost of a member of a step in batches of
// 1,024, as a multiple of that in batches of 64.
func BenchmarkCostByBatchSize(b *testing.B) {
	const memberSteps = 1 << 19
	write := func(size int) string {
		e := newEngine()
		// All ids are equally long, so that a member takes the same bytes in both.
		id := func(serial int) string { return fmt.Sprintf("cmpl-%032x-0", serial) }
		for i := range size {
			e.join(id(i), 100)
		}
		// Some steps are slow and some prefill, so that blame is shared out too.
		for step := range memberSteps / size {
			if step%16 == 15 {
				e.leave(e.running[0].ID)
				e.join(id(size+step), 2000)
			}
			e.run(20 + 60*float64(step%8/7))
		}
		return testkit.Write(b, e.Processes()...)
	}
	small, large := write(64), write(1024)
	var smallCost, largeCost float64
	for b.Loop() {
		smallCost += cpuSeconds(b, small)
		largeCost += cpuSeconds(b, large)
	}
	b.ReportMetric(largeCost/smallCost, "x-batch-64")
}
