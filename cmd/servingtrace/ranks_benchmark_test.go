package main

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// writeLargeModel writes rows of totals for 64 ranks, 58 layers and 256 experts, with a new placement every 32 rows.
func writeLargeModel(b *testing.B, rows int) string {
	const ranks, layers, experts = 64, 58, 256
	table := func(width int, cell func(column int) int) []byte {
		numbers := make([][]int, layers)
		for layer := range numbers {
			for column := range width {
				numbers[layer] = append(numbers[layer], cell(column))
			}
		}
		text, err := json.Marshal(numbers)
		require.NoError(b, err)
		return text
	}
	dir := b.TempDir()
	for rank := range ranks {
		p := testkit.Process{Host: "host", PID: int64(100 + rank), Parent: 99}
		add := func(at int64, key string, cells []byte) {
			text := fmt.Sprintf(`{"%s": %s, "rank": %d}`, key, cells, rank)
			p.Rows = append(p.Rows, testkit.Row{Start: at, End: at, Thread: p.PID, Text: text})
		}
		for row := range rows {
			at := 18e17 + int64(row)*4e8 + int64(rank)*1e4
			if row%32 == 0 {
				add(at-1e6, "expert_routing", table(experts, func(expert int) int { return (expert + row) % experts }))
			}
			add(at, "expert_hot", table(experts/ranks, func(slot int) int { return (1 + row%16) * (60 + slot) }))
		}
		testkit.WriteInto(b, dir, p)
	}
	return dir
}

// BenchmarkExpertLoad reports the most memory that is in use between two batches.
func BenchmarkExpertLoad(b *testing.B) {
	for _, rows := range []int{160, 640} {
		b.Run(fmt.Sprint(rows, "-rows-a-rank"), func(b *testing.B) {
			dir := writeLargeModel(b, rows)
			in := input{expertsSuffice: true}
			var peak uint64
			measure := func(ptrace.Traces) error {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
				return nil
			}
			for b.Loop() {
				r, err := in.collect(b.Context(), []string{dir}, newConsole(io.Discard), measure)
				require.NoError(b, err)
				require.Len(b, r.Experts[0].ByLayer()[57], 256)
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}
