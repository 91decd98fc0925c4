package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

const ranksHost = "mindie-server-d0-master-0"

type ranksTruth struct {
	Ranks []struct {
		PID  int64
		Rows []struct {
			Step  int
			Phase string
		} `json:"expert_hot_rows"`
		Dispatch float64 `json:"dispatch_ns"`
		Combine  float64 `json:"combine_ns"`
	}
	Placements []struct {
		From    int     `json:"from_step"`
		Experts [][]int `json:"expert_of_slot"`
	}
}

func truthOfRanks(t *testing.T, name string) (truth ranksTruth) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(reportFolder(testkit.Path(t, name, "")).text(t, "truth.json")), &truth))
	return truth
}

// writtenLoads sums the logged tokens by layer, expert and phase, up to each phase's last row.
func writtenLoads(t *testing.T, name string) map[string]float64 {
	t.Helper()
	truth, lastStep, loads := truthOfRanks(t, name), map[string]int{}, map[string]float64{}
	for _, row := range truth.Ranks[0].Rows {
		lastStep[row.Phase] = row.Step
	}
	for line := range strings.Lines(reportFolder(testkit.Path(t, name, "")).text(t, "steps.jsonl")) {
		var step struct {
			Step   int
			Phase  string
			Tokens [][]float64 `json:"tokens_by_layer_and_slot"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &step))
		if step.Step > lastStep[step.Phase] {
			continue
		}
		var experts [][]int
		for _, placement := range truth.Placements {
			if placement.From <= step.Step {
				experts = placement.Experts
			}
		}
		for layer := range step.Tokens {
			for slot, tokens := range step.Tokens[layer] {
				loads[fmt.Sprint(layer, " ", experts[layer][slot], " ", step.Phase)] += tokens
			}
		}
	}
	return loads
}

func evidenceByKind(t *testing.T, r reportFolder) map[string][]string {
	t.Helper()
	var summary struct {
		Findings []struct {
			Kind     string
			Evidence []string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(r.text(t, "summary.json")), &summary))
	evidence := map[string][]string{}
	for _, finding := range summary.Findings {
		evidence[finding.Kind] = finding.Evidence
	}
	return evidence
}

func requireLoads(t *testing.T, name string, r reportFolder, tolerance float64) {
	t.Helper()
	want, rows := writtenLoads(t, name), r.rows(t, "experts.csv")
	require.Len(t, rows, 6*32)
	var surplus float64
	for _, row := range rows {
		for _, phase := range []string{"prefill", "decode"} {
			key := row["layer"] + " " + row["expert"] + " " + phase
			require.InDelta(t, want[key], cellNumber(t, row[phase+"_tokens"]), tolerance*want[key], key)
			surplus -= want[key]
		}
		surplus += cellNumber(t, row["tokens"])
	}
	assert.Zero(t, surplus)
}

func TestExpertLoadsAreTheTrueOnesAndOnlyTheHotExpertIsNamed(t *testing.T) {
	// A new placement comes between two rows, whose tokens can only be split by an estimate.
	for name, tolerance := range map[string]float64{"mindie-experts": 0, "mindie-experts-dynamic": 0.005} {
		r := reportOf(t, testkit.Prof(t, name))
		requireLoads(t, name, r, tolerance)
		evidence := evidenceByKind(t, r)
		require.Len(t, evidence, 1)
		require.Len(t, evidence["hot_expert"], 2)
		for i, layer := range []int{4, 1} {
			pid := truthOfRanks(t, name).Ranks[1].PID
			assert.Regexp(t, fmt.Sprintf(`layer %d, expert 13 .* rank 1 \(.* pid %d\)`, layer, pid), evidence["hot_expert"][i])
		}
	}
}

func TestExportNamesTheHotExpert(t *testing.T) {
	got := servingtrace(t, "export", testkit.Prof(t, "mindie-experts"), "-o", filepath.Join(t.TempDir(), "spans.jsonl"))
	require.Zero(t, got.status, got.stderr)
	assert.Contains(t, got.stdout, "expert 13")
}

// Expert 13 lies in slot 14, which only the rows at the start say.
func TestAChosenTimeKeepsThePlacementFromBeforeIt(t *testing.T) {
	dir := testkit.Copy(t, "mindie-experts-dynamic")
	for _, path := range testkit.Databases(t, dir) {
		testkit.Execute(t, path, `DELETE FROM slice WHERE id > 140;
			UPDATE slice SET timestamp = timestamp - 600000000000, end_time = end_time - 600000000000 WHERE id <= 30`)
	}
	evidence := evidenceByKind(t, reportOf(t, dir, "--last", "1m"))["hot_expert"]
	require.Len(t, evidence, 2)
	assert.Contains(t, evidence[0], "expert 13 ")
}

func TestExpertLoadsNeedNoRowsOfPasses(t *testing.T) {
	dir := testkit.Copy(t, "mindie-experts")
	for _, path := range testkit.Databases(t, dir) {
		testkit.Execute(t, path, "DELETE FROM slice WHERE name = 'forward'")
	}
	requireLoads(t, "mindie-experts", reportOf(t, dir), 0)
}

func TestBadRowsOfExpertsCostNoTokens(t *testing.T) {
	dir, out := testkit.Copy(t, "mindie-experts"), t.TempDir()
	for i, table := range []string{"[[1, 2], [3]]", "[[1, 2], [3, 4]]", "[[-1]]", "7"} {
		testkit.Execute(t, testkit.Databases(t, dir)[i], fmt.Sprintf(`UPDATE slice SET args = '{"expert_hot": %s, "rank": %d}'
			WHERE id = (SELECT id FROM slice WHERE name = '' LIMIT 1 OFFSET 12)`, table, i))
	}
	got := servingtrace(t, "report", dir, "--out", out)
	assert.Contains(t, got.stderr, "expert_hot is no table of layers")
	assert.Contains(t, got.stderr, "of another shape")
	requireLoads(t, "mindie-experts", reportFolder(out), 0)
}

func TestOperatorsGiveStepsTablesAndTheSlowRank(t *testing.T) {
	const name = "mindie-operators"
	r, upstream := reportOf(t, testkit.Prof(t, name)), reportFolder(testkit.Path(t, name, ""))
	assert.Equal(t, upstream.rows(t, "upstream-ep_balance.csv"), r.rows(t, "ep_balance.csv"))
	got := r.rows(t, "moe_analysis.csv")
	for i, row := range upstream.rows(t, "upstream-moe_analysis.csv") {
		for column, want := range row {
			assert.InDelta(t, cellNumber(t, want), cellNumber(t, got[i][column]), 0.01, column)
		}
	}

	steps, first := r.rows(t, "batch.csv"), truthOfRanks(t, name).Ranks[0]
	require.Len(t, steps, 16)
	var communication float64
	for _, step := range steps {
		communication += cellNumber(t, step["communication_operator_time(ms)"])
	}
	assert.InDelta(t, (first.Dispatch+first.Combine)/1e6, communication, 1e-4)

	evidence := evidenceByKind(t, r)
	require.Len(t, evidence, 1)
	assert.Contains(t, evidence["uneven_ranks"][0], "device 2 ("+ranksHost+" pid 1476)")
}

func operatorsFolder(t *testing.T) string {
	t.Helper()
	return filepath.Dir(testkit.Databases(t, testkit.Copy(t, "mindie-operators"))[0])
}

func TestEvenRanksAreNotNamed(t *testing.T) {
	dir := operatorsFolder(t)
	require.NoError(t, os.Remove(testkit.OperatorsFile(dir, ranksHost, 1476)))
	assert.Empty(t, evidenceByKind(t, reportOf(t, dir)))
}

func TestBadOperatorsCostOnlyThemselves(t *testing.T) {
	dir, out := operatorsFolder(t), t.TempDir()
	// Both are products of the second layer.
	testkit.Execute(t, testkit.OperatorsFile(dir, ranksHost, 1474), `UPDATE Kernel SET start = 0, "end" = 0 WHERE rowid = 3;
		UPDATE Kernel SET start = 500, "end" = 900 WHERE rowid = 119`)
	testkit.Execute(t, testkit.OperatorsFile(dir, ranksHost, 1475), "ALTER TABLE Communication RENAME start TO began")
	got := servingtrace(t, "report", dir, "--out", out)
	assert.Contains(t, got.stderr, "its times are missing")
	assert.Contains(t, got.stderr, "the table Communication lacks")

	want := reportFolder(testkit.Path(t, "mindie-operators", "")).rows(t, "upstream-ep_balance.csv")
	rows := reportFolder(out).rows(t, "ep_balance.csv")
	require.Len(t, rows, len(want))
	assert.InEpsilon(t, cellNumber(t, want[1]["1474"])-2*105_000, cellNumber(t, rows[1]["1474"]), 0.01)
	rows[1]["1474"] = want[1]["1474"]
	assert.Equal(t, want, rows)
	assert.Contains(t, evidenceByKind(t, reportFolder(out))["uneven_ranks"][0], "pid 1476")
}

func TestTheSlowRankIsNamedFromTorchTraces(t *testing.T) {
	for _, slow := range []int{-1, 0, 2} {
		dir := t.TempDir()
		for rank := range 4 {
			trace := kineto.New()
			trace.PID, trace.Rank, trace.World = 500+rank, rank, 4
			product := 1000.0
			if rank == slow {
				product = 1600
			}
			for step := range 8 {
				start := float64(1000 + 5000*step)
				end := trace.Pass("execute_context_0(0)_generation_3(3)", start, 1, product)
				trace.Launch(start+100, "ncclDevKernel_AllReduce", end, start+2200-end)
			}
			trace.Write(t, dir, fmt.Sprintf("rank%d.pt.trace.json", rank))
		}
		r := reportOf(t, dir)
		assert.Len(t, r.rows(t, "batch.csv"), 8)
		if evidence := evidenceByKind(t, r)["uneven_ranks"]; slow < 0 {
			assert.Empty(t, evidence)
		} else if assert.NotEmpty(t, evidence) {
			assert.Regexp(t, fmt.Sprintf(`^Rank %d \(.*pid %d\)`, slow, 500+slow), evidence[0])
		}
	}
}
