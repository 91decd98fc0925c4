//go:build e2e && linux

package soak

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// BenchmarkIdle measures the shipped sidecar beside 1,000 old files that it has read.
func BenchmarkIdle(b *testing.B) {
	const runs = 500
	dir, old := b.TempDir(), time.Now().Add(-time.Hour)
	for run := range runs {
		v := testkit.NewVLLM()
		v.Serve(float64(1000*run), "a", "a", 3)
		testkit.WriteInto(b, filepath.Join(dir, strconv.Itoa(run), "Trace_Service"), v.Front, v.Engine)
	}
	require.NoError(b, filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error { return os.Chtimes(path, old, old) }))

	var sink testkit.Sink
	address := rig.FreeAddresses(b, rig.Loopback(), 1)[0]
	testkit.StartOTLP(b, "grpc", map[string]any{"endpoint": address}, &sink)
	collector := rig.NewCollector(b, dir, address, "sidecar.yaml").Start(b)
	require.Eventually(b, func() bool { return len(sink.Spans().Named("request")) == runs }, rig.Patience, rig.Tick)
	time.Sleep(2 * time.Second)

	began, used := time.Now(), cpuTime(b, collector.Process)
	time.Sleep(size(5*time.Second, time.Minute))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(cpuTime(b, collector.Process)-used).Seconds()/time.Since(began).Seconds(), "%core")
	b.ReportMetric(residentMB(b, collector.Process, "VmRSS"), "RSS-MB")
}
