//go:build e2e && linux

package soak

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestTwoSidecarsAndAGatewayGiveTheSpansOfOneCollector(t *testing.T) {
	t.Parallel()
	for _, behind := range []string{"leader", "worker"} {
		t.Run("the "+behind+" is behind", func(t *testing.T) {
			t.Parallel()
			testGateway(t, behind)
		})
	}
}

func testGateway(t *testing.T, behind string) {
	const instance, lag = "engine", 2 * time.Second
	dir, backend := t.TempDir(), startBackend(t)
	gateway := rig.NewCollector(t, "", backend.address, "gateway/gateway.yaml", "metrics.yaml").Start(t)
	prometheus := rig.StartPrometheus(t, gateway, 2*time.Second)
	sidecars := map[string]*rig.Collector{}
	for _, pod := range []string{"leader", "worker"} {
		sidecars[pod] = rig.NewCollector(t, filepath.Join(dir, pod), gateway.OTLP, "gateway/sidecar.yaml")
		sidecars[pod].Environment = append(sidecars[pod].Environment, "INSTANCE="+instance)
		sidecars[pod].Start(t).AwaitStatus(t, rig.OK)
	}

	// Of the API server, the engine and two tensor-parallel workers, the last moves to a pod of its own.
	processes := looped(testkit.Load(t, "serve-mp"), size(time.Second, 5*time.Minute))
	processes[3].Host = "vllm-1"
	pods := map[string][]testkit.Process{"leader": processes[:3], "worker": processes[3:]}
	began, _ := extent(processes)
	var engines []*engine
	for pod, processes := range pods {
		// Replay starts with the first row of the files that it is given.
		first, _ := extent(processes)
		delay := time.Duration(first - began)
		if pod == behind {
			delay += lag
		}
		engines = append(engines, startEngine(t, func(*engine) error {
			time.Sleep(delay)
			return testkit.Replay(filepath.Join(dir, pod), processes, newRandom(0), maxCommitDelay)
		}))
	}
	for _, engine := range engines {
		engine.finish(t)
	}

	want := exported(t, dir, "--instance", instance)
	remote := 0
	for _, span := range want.Named("forward") {
		if span.Attrs["host.name"] == "vllm-1" {
			remote++
		}
	}
	require.Len(t, want.Named("step"), remote, "each step holds the other pod's forward pass")

	aloneBackend := startBackend(t)
	alone := rig.NewCollector(t, dir, aloneBackend.address, "sidecar.yaml")
	alone.Command = append(alone.Command, "--set", "receivers::serving_trace::instance="+instance)
	aloneBackend.requireSpans(t, want, alone.Start(t))

	backend.await(len(want))
	testkit.RequireSame(t, want, backend.sink.Spans())
	prometheus.RequireTotals(t, want)
	backend.requireSpans(t, want, sidecars["leader"], sidecars["worker"], gateway)
	t.Logf("%d spans, %d of them the other pod's forward passes", len(want), remote)
}
