//go:build e2e && linux

package soak

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// BenchmarkSidecar measures the shipped sidecar, without and with metrics, beside an
// engine with 256 requests a batch and 50 steps a second. A long run writes 4 GB.
func BenchmarkSidecar(b *testing.B) {
	for _, length := range size([]time.Duration{10 * time.Second}, []time.Duration{time.Minute, 10 * time.Minute}) {
		b.Run(length.String()+"/traces", func(b *testing.B) { benchmarkSidecar(b, length, "sidecar.yaml") })
		b.Run(length.String()+"/metrics", func(b *testing.B) { benchmarkSidecar(b, length, "sidecar.yaml", "metrics.yaml") })
	}
}

func benchmarkSidecar(b *testing.B, length time.Duration, configs ...string) {
	var delays delays
	dir, address := b.TempDir(), rig.FreeAddresses(b, rig.Loopback(), 1)[0]
	testkit.StartOTLP(b, "grpc", map[string]any{"endpoint": address}, &delays)
	collector := rig.NewCollector(b, dir, address, configs...).Start(b)
	collector.AwaitStatus(b, rig.OK)
	rig.StartPrometheus(b, collector, 15*time.Second)

	load, began, used := &load{random: newRandom(4), now: time.Now()}, time.Now(), cpuTime(b, collector.Process)
	failedCommits, bytes := write(b, dir, load, began.Add(length))
	used, elapsed := cpuTime(b, collector.Process)-used, time.Since(began)

	// A collector that loses requests would look cheap.
	require.Eventually(b, func() bool { return len(delays.sorted()) >= load.completed }, rig.Patience, rig.Tick)
	sorted := delays.sorted()
	require.Len(b, sorted, load.completed)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/elapsed.Seconds(), "%core")
	b.ReportMetric(residentMB(b, collector.Process, "VmHWM"), "peak-RSS-MB")
	b.ReportMetric(residentMB(b, collector.Process, "VmRSS"), "final-RSS-MB")
	b.ReportMetric(residentMB(b, collector.Process, "RssFile"), "mapped-MB")
	b.ReportMetric(sorted[len(sorted)*99/100].Seconds(), "p99-delay-s")
	b.ReportMetric(float64(failedCommits), "failed-commits")
	b.ReportMetric(float64(load.completed)/elapsed.Seconds(), "requests/s")
	b.ReportMetric(float64(bytes)/1e6/elapsed.Seconds(), "file-MB/s")
}

// write commits the load's steps as their time passes. It returns the failed commits and the files' size.
func write(b *testing.B, dir string, load *load, until time.Time) (failedCommits int, bytes int64) {
	vllm, random := testkit.NewVLLM(), newRandom(0)
	writers := map[*[]testkit.Row]*testkit.Writer{}
	for rows, process := range map[*[]testkit.Row]testkit.Process{&load.front: vllm.Front, &load.engine: vllm.Engine} {
		writer, err := process.Create(dir)
		require.NoError(b, err)
		defer writer.Conn.Close()
		writers[rows] = writer
	}
	for load.now.Before(until) {
		time.Sleep(upTo(random, maxCommitDelay))
		for time.Since(load.now) >= stepTime {
			load.step()
		}
		for rows, writer := range writers {
			if err := writer.Append(*rows...); err != nil {
				// Unlike the real writer it tries again, so that the other figures can be had.
				failedCommits++
				_ = writer.Conn.Exec("ROLLBACK")
				continue
			}
			*rows = nil
		}
	}
	for _, writer := range writers {
		info, err := os.Stat(writer.Path)
		require.NoError(b, err)
		bytes += info.Size()
	}
	return failedCommits, bytes
}

// delays is a back end that notes how long after its end each completed request comes.
type delays struct {
	mutex sync.Mutex
	all   []time.Duration
}

func (*delays) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (d *delays) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, span := range semconv.Derived(traces) {
		if attrs := span.Attributes(); semconv.Text(attrs, semconv.Outcome) == semconv.Completed && !semconv.Flag(attrs, semconv.Partial) {
			d.all = append(d.all, time.Since(span.EndTimestamp().AsTime()))
		}
	}
	return nil
}

func (d *delays) sorted() []time.Duration {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return slices.Sorted(slices.Values(d.all))
}
