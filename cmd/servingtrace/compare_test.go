package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/compare"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestARunComparedWithItselfShowsNoChange(t *testing.T) {
	for _, name := range []string{"serve-basic", "serve-dp", "serve-late", "offline-sweep", "mindie-pd"} {
		prof := testkit.Prof(t, name)
		got := servingtrace(t, "compare", prof, prof, "--json", "--fail-over", "0%").requireSuccess(t)
		assert.Empty(t, got.stderr)
		var comparison compare.Comparison
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &comparison))
		require.Greater(t, len(comparison.Rows), 10)
		for _, row := range comparison.Rows {
			assert.Equal(t, row.Baseline, row.Candidate, "%s: %s", name, row.Name)
			assert.Contains(t, []string{compare.WithinNoise, compare.TooFew}, row.Verdict, "%s: %s", name, row.Name)
		}
	}
}

func steadyRun(t *testing.T, requests int, prefill float64) string {
	t.Helper()
	v := testkit.NewVLLM()
	for i := range requests {
		serveWave(v, float64(200*i), 1, prefill)
	}
	return testkit.Write(t, v.Processes()...)
}

func TestTheGate(t *testing.T) {
	baseline, slower := steadyRun(t, 20, 20), steadyRun(t, 20, 25)
	got := servingtrace(t, "compare", baseline, slower, "--fail-over", "10%").requireFailure(t, "prefill steps: execute_model +25.0%")
	assert.Regexp(t, `prefill steps: means of 20 pairs.*\n  execute_model, ms +20 +25 +\+25.0% +2.0%  worse\n`, got.stdout)
	assert.Regexp(t, `decode steps.*\n  execute_model, ms +9 +9 +\+0.0% +2.0%  within noise\n`, got.stdout)

	servingtrace(t, "compare", baseline, slower).requireSuccess(t)
	servingtrace(t, "compare", baseline, slower, "--fail-over", "30%").requireSuccess(t)
	assert.Contains(t, servingtrace(t, "compare", slower, baseline, "--fail-over", "10%").requireSuccess(t).stdout, "better")
}

func TestAGateThatCannotTellHasItsOwnStatus(t *testing.T) {
	short := steadyRun(t, 1, 20)
	got := servingtrace(t, "compare", short, short, "--fail-over", "10%")
	assert.Equal(t, cannotTellStatus, got.status)
	assert.Contains(t, got.stderr, "too little in common")

	// Five prefill steps are too few to judge, while the decode steps are enough.
	got = servingtrace(t, "compare", steadyRun(t, 5, 20), steadyRun(t, 5, 25), "--fail-over", "10%", "--json")
	assert.Equal(t, cannotTellStatus, got.status)
	assert.Contains(t, got.stderr, "execute_model +25.0% is over 10%")
	assert.Contains(t, got.stdout, `"result": "cannot tell"`)
}

func TestCompareChecksItsArguments(t *testing.T) {
	prof := steadyRun(t, 10, 20)
	for _, limit := range []string{"0.1", "-5%", "NaN%", "%"} {
		servingtrace(t, "compare", prof, prof, fmt.Sprint("--fail-over=", limit)).requireFailure(t, "expected a percentage")
	}
	servingtrace(t, "compare", prof, t.TempDir()).requireFailure(t, "candidate: ")
	assert.Contains(t, servingtrace(t, "compare", prof, steadyRun(t, 5, 20)).requireSuccess(t).stderr, "the loads differ")
}

func TestAGateFailsOnACandidateWithoutItsFrontEnd(t *testing.T) {
	v := testkit.NewVLLM()
	for i := range 20 {
		serveWave(v, float64(200*i), 1, 20)
	}
	servingtrace(t, "compare", testkit.Write(t, v.Processes()...), testkit.Write(t, v.Engine), "--fail-over", "10%").
		requireFailure(t, "the candidate lacks figures that the baseline has:\n  requests: ")
}

func TestStepsThatCannotBePairedSayWhy(t *testing.T) {
	trace := filepath.Join(testkit.Root(t), "testdata", "recordings", "torch", "torch")
	assert.Contains(t, servingtrace(t, "compare", trace, trace).requireSuccess(t).stdout, "13 and 13 steps, not compared: the recording does not give their batch sizes")
}
