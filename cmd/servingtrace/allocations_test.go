//go:build !race

// The race detector makes pools drop what they are given, which changes these counts.

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/busy"
)

// allocated is what a command allocates: objects, and their bytes.
type allocated struct{ objects, bytes float64 }

// allocatedPerStep returns what a command allocates for each further step of a load, so without its start.
func allocatedPerStep(t *testing.T, load busy.Load, args ...string) allocated {
	t.Helper()
	measure := func() (all allocated, steps float64) {
		dir := t.TempDir()
		_, err := load.Write(dir)
		require.NoError(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		servingtrace(t, append(args, dir)...).requireSuccess(t)
		runtime.ReadMemStats(&after)
		summary := servingtrace(t, "export", dir).requireSuccess(t).stdout
		return allocated{float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)},
			countIn(t, summary, `^steps +(\d+)`)
	}
	short, few := measure()
	load.Duration *= 3
	long, many := measure()
	require.Greater(t, many, 2*few)
	return allocated{(long.objects - short.objects) / (many - few), (long.bytes - short.bytes) / (many - few)}
}

// The limits are a tenth to a fifth above the counts, which do not depend on the machine.
func TestEachStepAllocatesLittle(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	summary := []string{"export"}
	send := []string{"export", "--max-rate", "0", "--endpoint", server.URL + "/v1/traces"}
	file := []string{"export", "--output", filepath.Join(t.TempDir(), "spans.jsonl")}
	report := []string{"report", "--out", t.TempDir()}
	for name, c := range map[string]struct {
		format busy.Format
		args   []string
		most   allocated
	}{
		"version 1, summary":         {busy.RecorderV1, summary, allocated{120, 20_000}},
		"version 2, summary":         {busy.RecorderV2, summary, allocated{135, 23_000}},
		"version 2, sent":            {busy.RecorderV2, send, allocated{170, 28_000}},
		"version 2, file":            {busy.RecorderV2, file, allocated{235, 42_000}},
		"version 2, report":          {busy.RecorderV2, report, allocated{235, 32_000}},
		"msServiceProfiler, summary": {busy.VLLMProfiler, summary, allocated{46, 9_500}},
	} {
		t.Run(name, func(t *testing.T) {
			load := busy.Usual(1, 20*time.Second)
			load.Format, load.Cut = c.format, true
			if c.format == busy.VLLMProfiler {
				load.Batch = 16
			}
			got := allocatedPerStep(t, load, c.args...)
			assert.LessOrEqual(t, got.objects, c.most.objects)
			assert.LessOrEqual(t, got.bytes, c.most.bytes)
		})
	}
}

// Eight times the members, each staying eight times as long, join and leave as often.
func TestAStepsAllocationsDoNotGrowWithItsMembers(t *testing.T) {
	of := func(batch int) allocated {
		load := busy.Load{Seed: 1, Format: busy.RecorderV2, Ranks: 1, Batch: batch, MeanTokens: 2 * float64(batch), Duration: time.Minute, Cut: true}
		return allocatedPerStep(t, load, "export")
	}
	small, large := of(32), of(256)
	assert.Less(t, large.objects, 1.5*small.objects)
	assert.Less(t, large.bytes, 1.5*small.bytes)
}
