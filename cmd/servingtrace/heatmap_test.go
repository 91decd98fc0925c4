package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/layerwise"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func exactly(n int) heatmap.Bin { return heatmap.Bin{From: n, To: n} }

func TestTheHeatMapOfASweepIsWhatTheEngineLogged(t *testing.T) {
	truth := map[string]map[heatmap.GridPoint][]float64{"prefill": {}, "decode": {}}
	for _, step := range testkit.TrueSteps(t, "offline-sweep") {
		lead := step.Requests[0]
		phase, shape := "prefill", heatmap.GridPoint{Batch: len(step.Requests), Prompt: int(lead.Scheduled)}
		if lead.Output > 0 {
			phase, shape.Prompt = "decode", int(lead.Computed-lead.Output+1)
		}
		truth[phase][shape] = append(truth[phase][shape], 1000*step.Seconds())
	}

	maps := reportOf(t, testkit.Prof(t, "offline-sweep")).summary(t).HeatMaps
	require.Len(t, maps, 2)
	for _, m := range maps {
		assert.Equal(t, []heatmap.Bin{exactly(1), exactly(2), exactly(4), exactly(8)}, m.Batches)
		assert.Equal(t, []heatmap.Bin{exactly(32), exactly(128), exactly(512), exactly(1024)}, m.Lengths)
		assert.Contains(t, m.Note, "3 × 700")
		require.Len(t, m.Cells, 16)
		var worst float64
		for _, cell := range m.Cells {
			steps := slices.Sorted(slices.Values(truth[m.Phase][heatmap.GridPoint{Batch: cell.Batch.From, Prompt: cell.Length.From}]))
			require.Len(t, steps, cell.Steps)
			difference := float64(cell.Values[heatmap.Latency]) - steps[len(steps)/2]
			worst = max(worst, difference, -difference)
		}
		// The profiler and the log each read the clock for themselves.
		assert.Less(t, worst, 0.2, m.Phase)
		t.Logf("%s: at most %.3f ms from the log", m.Phase, worst)
	}
}

// serveWave adds a batch of 64-token prompts, the first of which reaches the engine a step ahead of the others.
// Steps that prefill take slow ms and the others 9. It returns when all is over.
func serveWave(v *testkit.VLLM, at float64, batch int, slow float64) float64 {
	const prompt, outputs = 64, 4
	ids := make([]string, batch)
	for i := range ids {
		ids[i] = fmt.Sprintf("r%.0f.%d", at, i)
		v.Arrive(at, ids[i])
		v.Queue(at+2, ids[i], i+1)
	}
	at += 5
	for step := range outputs + min(batch-1, 1) {
		var members []testkit.Member
		length := 10.0
		for i, id := range ids {
			switch turn := step - min(i, 1); {
			case turn == 0:
				v.Admit(at+0.5, i+1, batch-i-1, id)
				members = append(members, testkit.Member{ID: id, Scheduled: prompt, Prompt: prompt})
				length = slow + 1
			case turn > 0 && turn < outputs:
				members = append(members, testkit.Member{ID: id, Turn: turn, Scheduled: 1, Prompt: prompt, Computed: prompt + turn - 1})
			}
		}
		v.Step(at, at+length, members...)
		at += length
		for _, m := range members {
			if m.Turn == outputs-1 {
				v.Complete(at+0.1, m.ID)
			}
		}
	}
	return at + 10
}

func TestASweepsPrefillIsAddedUpOverItsStepsWithoutTheWarmUp(t *testing.T) {
	v := testkit.NewVLLM()
	var at float64
	for _, batch := range []int{1, 4} {
		for _, slow := range []float64{500, 20, 40, 30} {
			at = serveWave(v, at, batch, slow)
		}
	}
	maps := reportOf(t, testkit.Write(t, v.Processes()...)).summary(t).HeatMaps
	require.Len(t, maps, 2)
	cell := func(batch, steps int, ms records.Value) heatmap.Cell {
		return heatmap.Cell{Batch: exactly(batch), Length: exactly(64), Steps: steps, Values: map[string]records.Value{heatmap.Latency: ms}}
	}
	assert.Equal(t, []heatmap.Cell{cell(1, 3, 30), cell(4, 6, 60)}, maps[0].Cells)
	assert.Equal(t, []heatmap.Cell{cell(1, 9, 9), cell(4, 6, 9)}, maps[1].Cells)
}

func TestASweepsOwnStallsAreNoFinding(t *testing.T) {
	findings := func(batches ...int) []struct{ Kind string } {
		v := testkit.NewVLLM()
		var at float64
		for _, batch := range slices.Repeat(batches, 20) {
			at = serveWave(v, at, batch, 100)
		}
		return reportOf(t, testkit.Write(t, v.Processes()...)).summary(t).Findings
	}
	assert.Contains(t, findings(2), struct{ Kind string }{"prefill_stalls_decode"}, "one shape is no grid")
	assert.Empty(t, findings(1, 2))
}

func TestOrdinaryTrafficIsBinnedAndEveryStepCounts(t *testing.T) {
	got := reportOf(t, testkit.Prof(t, "serve-stall")).summary(t)
	steps := 0
	for _, m := range got.HeatMaps {
		assert.NotEqual(t, heatmap.PromptAxis, m.LengthAxis)
		for _, cell := range m.Cells {
			steps += cell.Steps
		}
	}
	assert.Equal(t, len(testkit.TrueSteps(t, "serve-stall")), steps)
}

func layerwiseSample(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testkit.Root(t), "testdata", "layerwise", "profiling_bs2_pl128.json"))
	require.NoError(t, err)
	return string(data)
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func TestLayerwiseProfilesGiveHeatMaps(t *testing.T) {
	dir, out := writeFiles(t, map[string]string{"profiling_bs2_pl128.json": "\uFEFF" + layerwiseSample(t)}), t.TempDir()
	assert.Empty(t, servingtrace(t, "report", dir, "--out", out).requireSuccess(t).stderr)
	assert.Equal(t, []string{"report.html", "summary.json"}, namesIn(t, out))

	maps := reportFolder(out).summary(t).HeatMaps
	require.Len(t, maps, 2)
	assert.Equal(t, map[string]records.Value{
		layerwise.Total: 10, "attention operators": 2, "matmul operators": 6, "communication operators": 1, "sampling operators": 0.25, "other operators": 0.75,
	}, maps[0].Cells[0].Values)
	// The second decode step has one sequence left, so it is not of this cell.
	assert.Equal(t, 1, maps[1].Cells[0].Steps)
	assert.EqualValues(t, 3, maps[1].Cells[0].Values[layerwise.Total])
}

func TestLayerwiseProfilesDoNotHideARecordingBesideThem(t *testing.T) {
	dir := writeFiles(t, map[string]string{"profiling_bs2_pl128.json": layerwiseSample(t)})
	require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Prof(t, "offline-sweep"))))
	assert.Len(t, reportOf(t, dir, filepath.Join(dir, "profiling_bs2_pl128.json")).summary(t).HeatMaps, 4)

	dir = writeFiles(t, map[string]string{"profiling_bs2_pl128.json": layerwiseSample(t), "notes.json": "{}"})
	assert.Len(t, reportOf(t, dir).summary(t).HeatMaps, 2)
}

func TestABadLayerwiseProfileDoesNotCostTheRecordingBesideIt(t *testing.T) {
	dir, out := writeFiles(t, map[string]string{"profiling_bs1_pl8.json": "{"}), t.TempDir()
	servingtrace(t, "report", dir, "--out", out).requireFailure(t, "not a layerwise profile")
	assert.Empty(t, namesIn(t, out))

	require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Prof(t, "serve-ids"))))
	servingtrace(t, "report", dir, "--out", out).requireFailure(t, "the result is incomplete")
	assert.Len(t, reportFolder(out).rows(t, "request.csv"), 10)
	assert.Contains(t, reportFolder(out).summary(t).Warnings[0], "profiling_bs1_pl8.json")
}

func TestHiddenFoldersAreNotSearchedForLayerwiseProfiles(t *testing.T) {
	dir := writeFiles(t, map[string]string{"profiling_bs2_pl128.json": layerwiseSample(t), ".old/profiling_bs2_pl128.json": layerwiseSample(t)})
	assert.Len(t, reportOf(t, dir).summary(t).HeatMaps, 2)
	assert.Len(t, reportOf(t, filepath.Join(dir, ".old")).summary(t).HeatMaps, 2)
}

func TestABadLayerwiseProfileIsAFailedCell(t *testing.T) {
	good := layerwiseSample(t)
	four := strings.Replace(good, `"batch_size": 2`, `"batch_size": 4`, 1)
	for message, text := range map[string]string{
		"not a layerwise profile": four[:len(four)/2],
		"does not match":          good,
		"no valid cuda_time_us":   strings.Replace(four, `"cuda_time_us": 2000.0`, `"cuda_time_us": null`, 1),
		"no GPU kernel time":      strings.ReplaceAll(four, "summary_stats", "other_stats"),
	} {
		dir, out := writeFiles(t, map[string]string{"profiling_bs2_pl128.json": good, "profiling_bs4_pl128.json": text}), t.TempDir()
		servingtrace(t, "report", dir, "--out", out).requireFailure(t, message)
		cells := reportFolder(out).summary(t).HeatMaps[0].Cells
		require.Len(t, cells, 2)
		assert.Equal(t, "failed", cells[1].NoData.Status)
		assert.Empty(t, cells[1].Values)
	}

	twice := writeFiles(t, map[string]string{"a/profiling_bs2_pl128.json": good, "b/profiling_bs2_pl128.json": good})
	servingtrace(t, "report", twice, "--out", t.TempDir()).requireFailure(t, "one folder at a time")
}
