//go:build captures

package simulate

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

var gpuRun = flag.String("gpu-run", "", "a folder with LLMServingSim's run of Llama 3.1 8B on an RTX 4090, and its kernel tables")

// table is a function that is known at points, and linear between them. Each level has one argument.
type table struct {
	at    []float64
	below []*table
	value float64
}

func (t *table) set(row []float64) {
	if len(row) == 1 {
		t.value = row[0]
		return
	}
	i, found := slices.BinarySearch(t.at, row[0])
	if !found {
		t.at, t.below = slices.Insert(t.at, i, row[0]), slices.Insert(t.below, i, &table{})
	}
	t.below[i].set(row[1:])
}

func (t *table) get(arguments ...float64) float64 {
	if len(arguments) == 0 {
		return t.value
	}
	if len(t.at) == 1 {
		return t.below[0].get(arguments[1:]...)
	}
	i, _ := slices.BinarySearch(t.at, arguments[0])
	i = min(max(i, 1), len(t.at)-1)
	low, high := t.below[i-1].get(arguments[1:]...), t.below[i].get(arguments[1:]...)
	return low + (high-low)*(arguments[0]-t.at[i-1])/(t.at[i]-t.at[i-1])
}

// readTables returns a table for each layer that a file names, or one under "".
func readTables(t *testing.T, name string) map[string]*table {
	data, err := os.ReadFile(filepath.Join(*gpuRun, name))
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	require.NoError(t, err)
	tables := map[string]*table{}
	for _, row := range rows[1:] {
		layer, numbers := "", []float64{}
		for _, cell := range row {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				numbers = append(numbers, number)
			} else {
				layer = cell
			}
		}
		if tables[layer] == nil {
			tables[layer] = &table{}
		}
		tables[layer].set(numbers)
	}
	return tables
}

func kernelTime(t *testing.T) func(steptime.Shape) float64 {
	const layers = 32
	counts := map[string]float64{
		"embedding": 1, "final_layernorm": 1, "layernorm": 2 * layers, "qkv_proj": layers, "rotary_emb": layers,
		"o_proj": layers, "gate_up_proj": layers, "act_fn": layers, "down_proj": layers,
	}
	dense, perSequence, attention := readTables(t, "dense.csv"), readTables(t, "per_sequence.csv"), readTables(t, "attention.csv")[""]
	return func(s steptime.Shape) float64 {
		decodes, members := float64(s.DecodeTokens), float64(s.DecodeTokens+s.PrefillRequests)
		// The table has one chunk to a step, so several count as one that attends over as many pairs.
		chunk := float64(s.PrefillTokens)
		earlier := max(float64(s.PrefillPairs)/max(chunk, 1)-chunk/2, 0)
		microseconds := layers * attention.get(chunk, earlier, decodes, float64(s.DecodeContext)/max(decodes, 1))
		for layer, count := range counts {
			microseconds += count * dense[layer].get(float64(s.Tokens()))
		}
		return (microseconds + perSequence["lm_head"].get(members) + perSequence["sampler"].get(members)) / 1e6
	}
}

func readGPURun(t *testing.T) (load Load, measured []Outcome) {
	type row struct {
		Prompt  int     `json:"input_toks"`
		Output  int     `json:"output_toks"`
		Arrival float64 `json:"arrival_time"`
		Queued  float64 `json:"queued_ts"`
		First   float64 `json:"first_token_ts"`
		Last    float64 `json:"last_token_ts"`
	}
	data, err := os.ReadFile(filepath.Join(*gpuRun, "requests.jsonl"))
	require.NoError(t, err)
	var rows []row
	// Arrivals are on another clock than the rest.
	offset := math.Inf(1)
	for line := range bytes.Lines(data) {
		var r row
		require.NoError(t, json.Unmarshal(line, &r))
		rows, offset = append(rows, r), min(offset, r.Queued-r.Arrival)
	}
	for _, r := range rows {
		arrival, origin := r.Arrival-rows[0].Arrival, rows[0].Arrival+offset
		load.Requests = append(load.Requests, Request{Arrival: arrival, Prompt: r.Prompt, Output: r.Output})
		measured = append(measured, Outcome{arrival, r.First - origin, r.Last - origin, r.Last - r.First})
	}
	return load, measured
}

func TestTheSchedulerReproducesARunOnARealGPU(t *testing.T) {
	require.NotEmpty(t, *gpuRun, "needs -gpu-run")
	load, measured := readGPURun(t)
	server := serverOf(engine.VLLM, knobs{engine.Blocks: 2588, engine.Async: 1, engine.WholePromptFits: 1}, kernelTime(t))
	server.SkipsSurplus = true
	result, err := Run(load, server)
	require.NoError(t, err)

	figuresOf := func(outcomes []Outcome) map[string]records.Statistics {
		var ttft, tpot, e2e records.Sample
		for i, o := range outcomes {
			ttft.Add(records.Value(o.FirstToken - o.Arrival))
			tpot.Add(records.Value(o.Decode / float64(load.Requests[i].Output-1)))
			e2e.Add(records.Value(o.End - o.Arrival))
		}
		return map[string]records.Statistics{"ttft": ttft.Statistics(), "tpot": tpot.Statistics(), "e2e": e2e.Statistics()}
	}
	replayed := figuresOf(result.Outcomes)
	for name, want := range figuresOf(measured) {
		got := replayed[name]
		for statistic, ratio := range map[string]records.Value{"mean": got.Mean / want.Mean, "p50": got.P50 / want.P50, "p90": got.P90 / want.P90} {
			t.Logf("%s %s: %+.1f%%", name, statistic, 100*(ratio-1))
			assert.InDelta(t, 1, float64(ratio), 0.05, "%s %s", name, statistic)
		}
	}
}
