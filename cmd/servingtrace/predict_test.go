package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestEachMindIERecordingReproducesItself(t *testing.T) {
	limits := map[string]any{"maxBatchSize": 8.0, "maxPrefillBatchSize": 4.0, "npuBlockNum": 1024.0}
	small := map[string]any{"npuBlockNum": 14.0}
	for name, settings := range map[string]map[string]any{
		"mindie-basic": limits, "mindie-basic-mixed": limits, "mindie-basic-mstx": limits, "mindie-alpha1-mstx": limits,
		"mindie-probe": limits, "mindie-async": {"MINDIE_ASYNC_SCHEDULING_ENABLE": true},
		"mindie-preempt": small, "mindie-alpha1-preempt-mstx": small, "mindie-swap": small,
		"mindie-splitfuse":         {"splitfuse": true, "maxPrefillTokens": 512.0, "maxBatchSize": 12.0},
		"mindie-splitfuse-preempt": {"splitfuse": true, "maxPrefillTokens": 256.0},
	} {
		var basis predict.Basis
		got := servingtrace(t, "predict", testkit.Prof(t, name), "--json").requireSuccess(t)
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &basis))
		assert.Subset(t, basis.Pools[0].Settings, settings, name)
		assert.InDelta(t, 0, float64(basis.Error.TTFT.Mean), 0.1, name)
		assert.InDelta(t, 0, float64(basis.Error.TTFT.P50), 0.1, name)
		assert.InDelta(t, 0, float64(basis.Error.TPOT.P50), 0.1, name)
		assert.InDelta(t, 0, float64(basis.Error.E2E.Mean), 0.1, name)
		assert.InDelta(t, 0, float64(basis.Error.TokenRate), 0.1, name)
	}
}

func TestPredictGivesTheSameAnswerEveryTime(t *testing.T) {
	args := []string{"predict", testkit.Prof(t, "mindie-basic"), "--set", "maxBatchSize=32", "--load", "2", "--replicas", "2"}
	first := servingtrace(t, args...).requireSuccess(t)
	assert.Regexp(t, `recorded +replayed +error +predicted +change +range`, first.stdout)
	assert.Contains(t, first.stdout, "note: The replicas get the requests in turn.")
	assert.Equal(t, first.stdout, servingtrace(t, args...).stdout)
}

func TestMorePrefillInstancesGiveFirstTokensSooner(t *testing.T) {
	firstToken := func(instances string) float64 {
		var answer struct{ Predicted predict.Prediction }
		got := servingtrace(t, "predict", testkit.Prof(t, "mindie-pd"), "--json", "--load", "4", "--prefill-instances", instances)
		require.NoError(t, json.Unmarshal([]byte(got.requireSuccess(t).stdout), &answer))
		return float64(answer.Predicted.TTFT.Mean)
	}
	assert.Less(t, firstToken("3"), 0.8*firstToken("1"))
}

func TestPredictAndTuneSayWhatIsWrong(t *testing.T) {
	mindie, vllm := testkit.Prof(t, "mindie-basic"), testkit.Prof(t, "serve-dp")
	sglang := filepath.Join(variantsFolder, "sglang-chat")
	for message, args := range map[string][]string{
		`unknown setting "max-num-seqs"; a replay knows maxBatchSize`: {"predict", mindie, "--set", "max-num-seqs=8"},
		"maxBatchSize must be a whole number from 1":                  {"predict", mindie, "--set", "maxBatchSize=0"},
		"splitfuse must be true or false":                             {"predict", mindie, "--recorded", "splitfuse=maybe"},
		"npuBlockNum=2 is too small":                                  {"tune", mindie, "--slo", "e2e=9s", "--set", "npuBlockNum=2"},
		"max-num-batched-tokens=8 below max-num-seqs=9":               {"predict", vllm, "--set", "max-num-batched-tokens=8,max-num-seqs=9"},
		"--load must be above 0":                                      {"predict", mindie, "--load", "0"},
		"the load must be a factor":                                   {"predict", mindie, "--load", "NaN"},
		"need the recording of a disaggregated server":                {"predict", mindie, "--decode-instances", "2"},
		"the recording is too short":                                  {"predict", testkit.Prof(t, "serve-stall")},
		"replay of the recorded settings misses":                      {"predict", mindie, "--recorded", "maxBatchSize=1"},
		"do not give the tokens of the steps that prefill":            {"predict", testkit.Prof(t, "sglang-no-overlap")},
		"chunked-prefill-size=100 is a multiple of page-size=16":      {"predict", sglang, "--set", "chunked-prefill-size=100,page-size=16"},
		"max-total-tokens=500 is too small":                           {"predict", sglang, "--set", "max-total-tokens=500"},
		"schedule-conservativeness must be a number from 0 to 100":    {"predict", sglang, "--set", "schedule-conservativeness=NaN"},
		"tune needs an SLO":                                           {"tune", mindie},
		"no settings meet ttft=1ms for 90%":                           {"tune", mindie, "--slo", "ttft=1ms"},
	} {
		servingtrace(t, args...).requireFailure(t, message)
	}
}

func TestTuneRaisesALimitThatHoldsTheServerBack(t *testing.T) {
	page := filepath.Join(t.TempDir(), "tune.html")
	got := servingtrace(t, "tune", testkit.Prof(t, "mindie-basic"), "--slo", "ttft=1s,tpot=60ms", "--load", "6", "--json", "--page", page)
	var result tune.Result
	require.NoError(t, json.Unmarshal([]byte(got.requireSuccess(t).stdout), &result))
	assert.Greater(t, result.Best.Settings["maxBatchSize"], 8.0)
	assert.NotContains(t, result.Best.Settings, "npuBlockNum")
	assert.Greater(t, result.Best.Load, result.Current.Load)
	assert.LessOrEqual(t, float64(result.Best.Predicted.TPOT.P90), 0.06)
	assert.InDelta(t, 6/float64(result.Best.Load), result.Replicas.Best, 1.5)

	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "Set: &#34;maxBatchSize&#34;")
}

func TestAFindingsAdviceCarriesAValue(t *testing.T) {
	out := t.TempDir()
	servingtrace(t, "report", testkit.Prof(t, "mindie-preempt"), "--out", out).requireSuccess(t)
	summary, err := os.ReadFile(filepath.Join(out, "summary.json"))
	require.NoError(t, err)
	assert.Regexp(t, `Predicted for this load with [\d.]+ times the KV cache: mean end-to-end time from`, string(summary))
}

func BenchmarkTune(b *testing.B) {
	recording := os.Getenv("TUNE_RECORDING")
	testkit.Need(b, recording != "", "a recording's folder in TUNE_RECORDING")
	for b.Loop() {
		args := []string{"tune", recording, "--slo", "ttft=500ms,tpot=30ms"}
		require.Zero(b, run(b.Context(), args, io.Discard, os.Stderr))
	}
}

func TestPredictRefusesARestartWithTheSamePids(t *testing.T) {
	dir := writeIncident(t)
	later := incidentStart.Add(time.Hour)
	writeRun(t, dir, later, incident(later))
	servingtrace(t, "predict", dir).requireFailure(t, "choose one with --run")
}

func TestPredictRefusesAPodThatAnotherReplaced(t *testing.T) {
	dir := writeIncident(t)
	later := incidentStart.Add(9 * time.Minute)
	path := writeRun(t, dir, later, incident(later))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(text, []byte(`"pod"`), []byte(`"new-pod"`), 1), 0o600))
	servingtrace(t, "predict", dir).requireFailure(t, "served for only a part of the recording")
}

func TestFindingsThatPullOneSettingBothWaysSaySo(t *testing.T) {
	got := servingtrace(t, "export", testkit.Prof(t, "mindie-splitfuse")).requireSuccess(t)
	assert.Regexp(t, `Try: Raise maxPrefillTokens .* That works against "Prefill stalls`, got.stdout)
}
