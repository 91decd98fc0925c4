//go:build e2e && linux

package soak

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/busy"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// recordBusy writes a busy server's recorder files until the engine is told to finish.
func recordBusy(t *testing.T, dir string, batch int) *engine {
	return startEngine(t, func(e *engine) error {
		load := busy.Usual(*seed, time.Hour)
		load.Live, load.Stop = true, e.stopping.Load
		load.Batch, load.MeanTokens = batch, size(100.0, 500)
		_, err := load.Write(dir)
		return err
	})
}

// quickCollector polls often, so that a kill soon finds a delivery.
func quickCollector(t *testing.T, dir string, b *backend) *rig.Collector {
	c := rig.NewCollector(t, dir, b.address, "sidecar.yaml")
	c.Command = append(c.Command, "--config=yaml:{receivers: {serving_trace: {poll_interval: 50ms}}, exporters: {serving_trace: {max_rate: 0}}}")
	return c
}

func TestKillsBesideABusyServerChangeNoSpan(t *testing.T) {
	t.Parallel()
	dir, random, kills := t.TempDir(), newRandom(11), size(20, 1000)
	backend := startBackend(t)
	victim, engine := quickCollector(t, dir, backend), recordBusy(t, dir, size(64, 256))
	for kill := range kills {
		startAndKill(t, victim, backend, random, kill%3, time.Second)
	}
	victim.Start(t).AwaitStatus(t, rig.OK)
	engine.finish(t)

	want := exported(t, dir)
	backend.requireSpans(t, want, victim)
	assert.Positive(t, backend.repeats(), "no kill fell between a delivery and its saving")
	assert.NoFileExists(t, filepath.Join(victim.StateDir, "damaged-processor_serving_trace_"), "a kill was taken for damage")
	t.Logf("%d kills: %d requests, %d spans, %d identical repeats", kills, len(want.Named("request")), len(want), backend.repeats())
}

func TestDamagedStateCostsOnlyIdenticalRepeats(t *testing.T) {
	t.Parallel()
	dir, random, rounds := t.TempDir(), newRandom(12), size(6, 60)
	backend := startBackend(t)
	victim, engine := quickCollector(t, dir, backend), recordBusy(t, dir, 32)
	for round := range rounds {
		victim.Start(t).AwaitStatus(t, rig.OK)
		onNthDelivery(t, backend, 2+random.IntN(6), victim.Kill)
		victim.Kill()
		component := []string{"receiver", "processor"}[round%2]
		damage(t, filepath.Join(victim.StateDir, component+"_serving_trace_"), random)
	}
	victim.Start(t).AwaitStatus(t, rig.OK)
	engine.finish(t)

	backend.requireSpans(t, exported(t, dir), victim)
	setAside, err := filepath.Glob(filepath.Join(victim.StateDir, "damaged-*"))
	require.NoError(t, err)
	assert.NotEmpty(t, setAside)
}

// damage does to a file what a power loss or a bad disk can.
func damage(t *testing.T, path string, random *rand.Rand) {
	const pageSize = 4096
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	// The first two pages are bbolt's roots. Losing one alone takes it back a transaction, as an early kill would.
	rest := data[2*pageSize:]
	switch random.IntN(5) {
	case 0:
		clear(data)
	case 1:
		clear(rest)
	case 2:
		data = data[:1+random.IntN(len(data)/2)]
	case 3:
		clear(rest[random.IntN(len(rest)/pageSize)*pageSize:][:pageSize])
	case 4:
		for range 200 {
			rest[random.IntN(len(rest))] ^= 1 << random.IntN(8)
		}
	}
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

// The stock exporter sends each batch as it gets it, and drops what the back end refuses as too large.
func TestTheStockExporterLosesNothingOfABacklogOrInAnOutage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := busy.Usual(*seed, size(20*time.Second, 2*time.Minute)).Write(dir)
	require.NoError(t, err)
	backend := startBackend(t)
	backend.stop()
	collector := rig.NewCollector(t, dir, backend.address, "sidecar.yaml", "stock-exporter.yaml")
	collector.Command = append(collector.Command, "--config=yaml:{receivers: {serving_trace: {shutdown_timeout: 1s}}}")
	collector.Start(t).AwaitStatus(t, rig.OK)
	time.Sleep(3 * time.Second)
	collector.Terminate(t)

	backend.start(t)
	collector.Start(t)
	onNthDelivery(t, backend, 2, collector.Kill)
	collector.Kill()
	backend.requireSpans(t, exported(t, dir), collector.Start(t))
}
