//go:build e2e && linux

package soak

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

const instance = "engine"

// layout is an engine in two pods, each with a sidecar, and their gateway.
type layout struct {
	dir     string
	backend *backend
	gateway *rig.Collector
	// collectors holds the sidecars and then the gateway.
	collectors []*rig.Collector
	engines    []*engine
}

// startLayout starts it all. One pod's rows reach their files 2 s after the other's.
func startLayout(t *testing.T, behind string, length time.Duration) *layout {
	l := &layout{dir: t.TempDir(), backend: startBackend(t)}
	l.gateway = rig.NewCollector(t, "", l.backend.address, "gateway/gateway.yaml", "metrics.yaml").Start(t)
	for _, pod := range []string{"leader", "worker"} {
		sidecar := rig.NewCollector(t, filepath.Join(l.dir, pod), l.gateway.OTLP, "gateway/sidecar.yaml")
		sidecar.Environment = append(sidecar.Environment, "INSTANCE="+instance)
		sidecar.Start(t).AwaitStatus(t, rig.OK)
		l.collectors = append(l.collectors, sidecar)
	}
	l.collectors = append(l.collectors, l.gateway)

	// Of the API server, the engine and two tensor-parallel workers, the last moves to a pod of its own.
	all := looped(testkit.Load(t, "serve-mp"), length)
	all[3].Host = "vllm-1"
	began, _ := extent(all)
	for pod, processes := range map[string][]testkit.Process{"leader": all[:3], "worker": all[3:]} {
		// Replay starts with the first row of the files that it is given.
		first, _ := extent(processes)
		delay := time.Duration(first - began)
		if pod == behind {
			delay += 2 * time.Second
		}
		l.engines = append(l.engines, startEngine(t, func(*engine) error {
			time.Sleep(delay)
			return testkit.Replay(filepath.Join(l.dir, pod), processes, newRandom(0), maxCommitDelay)
		}))
	}
	return l
}

// finish waits for the engine's end, and returns the spans that its files hold.
func (l *layout) finish(t *testing.T) testkit.Spans {
	t.Helper()
	for _, engine := range l.engines {
		engine.finish(t)
	}
	want, remote := exported(t, l.dir, "--instance", instance), 0
	for _, span := range want.Named("forward") {
		if span.Attrs[semconv.HostName] == "vllm-1" {
			remote++
		}
	}
	require.Len(t, want.Named(semconv.Step), remote, "each step holds the other pod's forward pass")
	t.Logf("%d spans, %d of them the other pod's forward passes", len(want), remote)
	return want
}

func TestTwoSidecarsAndAGatewayGiveTheSpansOfOneCollector(t *testing.T) {
	t.Parallel()
	for _, behind := range []string{"leader", "worker"} {
		t.Run("the "+behind+" is behind", func(t *testing.T) {
			t.Parallel()
			l := startLayout(t, behind, size(time.Second, 5*time.Minute))
			want := l.finish(t)

			backend := startBackend(t)
			alone := rig.NewCollector(t, l.dir, backend.address, "sidecar.yaml")
			alone.Command = append(alone.Command, "--set", "receivers::serving_trace::instance="+instance,
				"--set", "processors::serving_trace::sender_wait=0s")
			backend.requireSpans(t, want, alone.Start(t))
			l.backend.requireSpans(t, want, l.collectors...)
		})
	}
}

// The outage outlasts the sidecars' timeout, so they give up calls that the gateway is still serving.
func TestAnOutageBehindAGatewayLosesNothingAndCountsOnce(t *testing.T) {
	t.Parallel()
	l := startLayout(t, "worker", size(20*time.Second, 3*time.Minute))
	prometheus := rig.StartPrometheus(t, l.gateway, 2*time.Second)
	require.True(t, l.backend.await(1))
	l.backend.stop()
	l.gateway.AwaitStatus(t, rig.Recoverable)
	time.Sleep(size(exportTimeout+2*time.Second, 2*time.Minute))
	l.backend.start(t)

	want := l.finish(t)
	l.backend.await(len(want))
	testkit.RequireSame(t, want, l.backend.sink.Spans())
	prometheus.RequireTotals(t, want)
}

func TestAGatewayEndsInTimeDuringAnOutageAndTheNextStartDelivers(t *testing.T) {
	t.Parallel()
	l := startLayout(t, "worker", time.Second)
	l.backend.stop()
	l.gateway.AwaitStatus(t, rig.Recoverable)
	asked := time.Now()
	l.gateway.Terminate(t)
	took := time.Since(asked)
	// The otlp receiver first waits for the sidecars' calls to end.
	assert.Less(t, took, exportTimeout+shutdownTimeout+3*time.Second)

	l.backend.start(t)
	l.gateway.Start(t)
	l.backend.requireSpans(t, l.finish(t), l.collectors...)
	t.Logf("the exit took %.1f s", took.Seconds())
}

func TestKillsOfSidecarsAndGatewayChangeNoSpan(t *testing.T) {
	t.Parallel()
	length, random := size(20*time.Second, 5*time.Minute), newRandom(5)
	l, kills := startLayout(t, "worker", length), 0
	for began := time.Now(); time.Since(began) < length; kills++ {
		// Time to reconnect: a sidecar that stays away for sender_wait is rightly left behind.
		time.Sleep(2*time.Second + upTo(random, 4*time.Second))
		victim := l.collectors[kills%len(l.collectors)]
		victim.Kill()
		victim.Start(t)
	}
	l.backend.requireSpans(t, l.finish(t), l.collectors...)
	t.Logf("%d kills, %d identical repeats", kills, l.backend.repeats())
}

// The sidecars must come back within sender_wait of each other, or the first leaves the other behind.
func TestALongAbsenceOfTheGatewayChangesNoSpan(t *testing.T) {
	t.Parallel()
	absence := size(3*time.Second, 4*time.Minute)
	l := startLayout(t, "worker", absence+15*time.Second)
	require.True(t, l.backend.await(1))
	l.gateway.Terminate(t)
	time.Sleep(absence)
	l.gateway.Start(t)
	l.backend.requireSpans(t, l.finish(t), l.collectors...)
}
