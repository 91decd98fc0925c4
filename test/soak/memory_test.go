//go:build e2e && linux

package soak

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/busy"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// BenchmarkHeavyLoads reports the peak memory of the Kubernetes sidecar
// while it catches up on a load whose requests then all time out.
func BenchmarkHeavyLoads(b *testing.B) {
	for name, change := range map[string]func(*busy.Load){
		"20,000 waiting": func(l *busy.Load) { l.Waiting = 20_000 },
		"60,000 waiting": func(l *busy.Load) { l.Waiting = 60_000 },
		"8 ranks of 256": func(l *busy.Load) { l.Ranks = 8 },
	} {
		b.Run(name, func(b *testing.B) {
			dir, load := b.TempDir(), busy.Usual(*seed, size(5*time.Second, time.Minute))
			change(&load)
			load.Cut = true
			requests, err := load.Write(dir)
			require.NoError(b, err)
			for b.Loop() {
				var sink requestCounter
				address := rig.FreeAddresses(b, rig.Loopback(), 1)[0]
				testkit.StartOTLP(b, "grpc", map[string]any{"endpoint": address}, &sink)
				collector := rig.NewCollector(b, dir, address, "sidecar.yaml", "metrics.yaml")
				collector.Environment = append(collector.Environment, "GOMEMLIMIT=180MiB", "GOGC=50")
				collector.Command = append(collector.Command, "--set=processors::serving_trace::max_open_requests=22000",
					"--config=yaml:{processors: {serving_trace: {request_timeout: 1s}}, exporters: {serving_trace: {max_rate: 0}}}")
				collector.Start(b)
				// A request that was evicted while it waited goes out again once it runs.
				allCame := func() bool { return sink.requests.Load() >= int64(requests) }
				require.Eventually(b, allCame, rig.Patience, rig.Tick)
				b.ReportMetric(residentMB(b, collector.Process, "VmHWM"), "peak-MB")
				require.Less(b, residentMB(b, collector.Process, "VmData"), 448.0, "what its supervisor allows")
				collector.Terminate(b)
			}
		})
	}
}

type requestCounter struct{ requests atomic.Int64 }

func (*requestCounter) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *requestCounter) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	for _, span := range semconv.Derived(traces) {
		if span.Name() == semconv.Request {
			c.requests.Add(1)
		}
	}
	return nil
}
