//go:build e2e && linux

package soak

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

const (
	// The defaults of the exporter's timeout and the receiver's shutdown_timeout.
	exportTimeout, shutdownTimeout = 10 * time.Second, 10 * time.Second
	// flatMB allows for the garbage collector's swing. Holding the full outage's spans would take over 100.
	flatMB = 10
	// ceilingMB holds while catching up too.
	ceilingMB = 128
)

// requireRecovered checks that the back end and the metrics hold the whole recording
// in dir, and that the collector's memory stayed under the ceiling.
func requireRecovered(t *testing.T, dir string, collector *rig.Collector, prometheus *rig.Prometheus, backend *backend) (want testkit.Spans, peakMB float64) {
	t.Helper()
	want = exported(t, dir)
	prometheus.RequireTotals(t, want)
	peakMB = residentMB(t, collector.Process, "VmHWM")
	assert.Less(t, peakMB, float64(ceilingMB))
	backend.requireSpans(t, want, collector)
	return want, peakMB
}

func TestAnOutageLosesNothingAndHoldsNothing(t *testing.T) {
	t.Parallel()
	outage := size(12*time.Second, 10*time.Minute)
	dir, backend := t.TempDir(), startBackend(t)
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml", "metrics.yaml").Start(t)
	prometheus := rig.StartPrometheus(t, collector, 2*time.Second)
	engine := replay(t, dir, looped(testkit.Load(t, "serve-basic"), outage+10*time.Second))
	require.True(t, backend.await(1000))

	backend.stop()
	failure := collector.AwaitStatus(t, rig.Recoverable).Components["pipeline:traces"].Components["exporter:serving_trace"]
	assert.Contains(t, failure.Error, "Unavailable")
	time.Sleep(outage / 10)
	early := residentMB(t, collector.Process, "VmRSS")
	time.Sleep(outage - outage/10)
	late := residentMB(t, collector.Process, "VmRSS")
	assert.Less(t, late, early+flatMB)
	assert.Greater(t, prometheus.Sum(t, "otelcol_serving_trace_lag"), outage.Seconds()/2)

	before, returned := backend.distinct(), time.Now()
	backend.start(t)
	require.True(t, backend.await(before+1))
	resumed := time.Since(returned)
	assert.Less(t, resumed, 30*time.Second, "a backoff has grown with the outage")
	collector.AwaitStatus(t, rig.OK)
	engine.finish(t)
	want, peak := requireRecovered(t, dir, collector, prometheus, backend)
	t.Logf("%s down: %d spans; RSS %.0f MB early in it, %.0f MB at its end, %.0f MB at most; resumed %.1f s after it",
		outage, len(want), early, late, peak, resumed.Seconds())
}

func TestABackEndThatFaltersInTurnsLosesNothingAndCountsOnce(t *testing.T) {
	t.Parallel()
	dir, backend, random := t.TempDir(), startBackend(t), newRandom(2)
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml", "metrics.yaml").Start(t)
	prometheus := rig.StartPrometheus(t, collector, 2*time.Second)
	engine := replayInTurns(t, dir, "serve-preempt", "serve-basic", "serve-dp")
	answer := func(code codes.Code) fault {
		return func(func()) error { return status.Error(code, "refused by the test") }
	}
	after := func(delay time.Duration) fault {
		return func(take func()) error {
			time.Sleep(delay)
			take()
			return nil
		}
	}
	faults := []fault{
		after(time.Second), answer(codes.Unavailable), answer(codes.Unauthenticated), answer(codes.ResourceExhausted),
		func(take func()) error {
			take()
			return errors.New("stored, but the answer says otherwise")
		},
	}
	if !testing.Short() {
		faults = append(faults, after(exportTimeout+time.Second))
	}

	rounds := size(1, 15)
	for range rounds {
		for _, i := range random.Perm(len(faults)) {
			met := make(chan struct{}, 1)
			backend.behave(func(take func()) error {
				select {
				case met <- struct{}{}:
				default:
				}
				return faults[i](take)
			})
			require.Eventually(t, func() bool { return len(met) > 0 }, rig.Patience, rig.Tick)
			time.Sleep(upTo(random, size(time.Second, 4*time.Second)))
			backend.behave(nil)
			require.True(t, backend.await(backend.distinct()+1))
		}
	}
	engine.finish(t)

	want, peak := requireRecovered(t, dir, collector, prometheus, backend)
	assert.Positive(t, backend.repeats())
	t.Logf("%d faults: %d spans, %d identical repeats; RSS %.0f MB at most", rounds*len(faults), len(want), backend.repeats(), peak)
}

func TestShutdownDuringAnOutageEndsInTimeAndTheNextStartDelivers(t *testing.T) {
	t.Parallel()
	dir, backend := t.TempDir(), startBackend(t)
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml", "metrics.yaml").Start(t)
	engine := replay(t, dir, looped(testkit.Load(t, "serve-preempt"), time.Second))
	require.True(t, backend.await(1))
	backend.stop()
	collector.AwaitStatus(t, rig.Recoverable)

	asked := time.Now()
	collector.Terminate(t)
	took := time.Since(asked)
	assert.Less(t, took, shutdownTimeout+3*time.Second)
	assert.Contains(t, collector.Log(), "Gave up delivering at shutdown")

	engine.finish(t)
	want := exported(t, dir)
	require.Less(t, backend.distinct(), len(want))
	backend.start(t)
	backend.requireSpans(t, want, collector.Start(t))
	t.Logf("the exit took %.1f s", took.Seconds())
}
