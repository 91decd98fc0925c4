//go:build e2e && linux

package soak

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/busy"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// BenchmarkBesideRecorder measures the shipped sidecar, with storage and metrics, beside a server that the recorder records.
func BenchmarkBesideRecorder(b *testing.B) {
	// The image has the first setting, and the second is Go's own.
	for _, gc := range []string{"GOGC=50", "GOGC=100"} {
		b.Run("busy/"+gc, func(b *testing.B) { besideRecorder(b, 1, 0, gc) })
		b.Run("ranks/"+gc, func(b *testing.B) { besideRecorder(b, 8, 0, gc) })
		b.Run("waiting/"+gc, func(b *testing.B) { besideRecorder(b, 1, 20_000, gc) })
	}
}

func besideRecorder(b *testing.B, ranks, waiting int, gc string) {
	const warmUp = 15 * time.Second
	length := size(30*time.Second, 2*time.Minute)
	var sink requestCounter
	dir, address := b.TempDir(), rig.FreeAddresses(b, rig.Loopback(), 1)[0]
	testkit.StartOTLP(b, "grpc", map[string]any{"endpoint": address}, &sink)
	collector := rig.NewCollector(b, dir, address, "sidecar.yaml", "metrics.yaml")
	collector.Environment = append(collector.Environment, gc)
	collector.Start(b)
	collector.AwaitStatus(b, rig.OK)
	rig.StartPrometheus(b, collector, 15*time.Second)

	load := busy.Usual(*seed, warmUp+length)
	load.Format, load.Ranks, load.Waiting = busy.RecorderV2, ranks, waiting
	load.Live, load.Cut = true, true
	written := make(chan error, 1)
	go func() {
		_, err := load.Write(dir)
		written <- err
	}()

	time.Sleep(warmUp)
	used, wrote, requests := cpuTime(b, collector.Process), writtenMB(b, collector.Process), sink.requests.Load()
	var anonymous float64
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		anonymous = max(anonymous, residentMB(b, collector.Process, "RssAnon"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(cpuTime(b, collector.Process)-used).Seconds()/length.Seconds(), "%core")
	b.ReportMetric(anonymous, "anonymous-MB")
	b.ReportMetric(residentMB(b, collector.Process, "RssAnon"), "anonymous-at-end-MB")
	b.ReportMetric(residentMB(b, collector.Process, "VmHWM"), "peak-RSS-MB")
	b.ReportMetric((writtenMB(b, collector.Process)-wrote)/length.Seconds(), "written-MB/s")
	// A collector that falls behind would look cheap.
	b.ReportMetric(float64(sink.requests.Load()-requests)/length.Seconds(), "requests/s")
	require.NoError(b, <-written)
}

// writtenMB returns how much a process has written to its state and to the network.
func writtenMB(t testing.TB, p *rig.Process) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(procFile(t, p, "io"), "wchar:")
	bytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(t, err)
	return bytes / 1e6
}
