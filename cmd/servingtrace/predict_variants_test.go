package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/recordingtest"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const variantsFolder = "../../testdata/variants"

func TestPredictionsMeetWhatRealServersDidWithOtherSettings(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(variantsFolder, "measured.json"))
	require.NoError(t, err)
	var recordings map[string][]struct {
		Set      map[string]string
		Measured predict.Figures
	}
	require.NoError(t, json.Unmarshal(data, &recordings))
	require.NotEmpty(t, recordings)
	for name, variants := range recordings {
		model, err := predict.Learn(recordingtest.Read(t, filepath.Join(variantsFolder, name)), nil)
		require.NoError(t, err, name)
		assert.Equal(t, model.Load.Requests[0].Output, model.Load.Requests[0].MaxOutput, "%s: each request ran to its limit", name)
		for _, v := range variants {
			settings, err := model.ParseSettings(v.Set)
			require.NoError(t, err, name)
			got, err := model.Predict(predict.Change{Settings: settings})
			require.NoError(t, err, name)

			// Where a caveat says that the host time is not known, it decides the error.
			firstToken, eachToken := 0.1, 0.03
			if _, assumesHostTime := v.Set["async-scheduling"]; assumesHostTime {
				firstToken, eachToken = 0.3, 0.12
				assert.Contains(t, got.Caveats[len(got.Caveats)-1], "host time")
			}
			want := v.Measured
			assert.InEpsilon(t, float64(want.TTFT.Mean), float64(got.TTFT.Mean), firstToken, "%s %v", name, v.Set)
			assert.InEpsilon(t, float64(want.TTFT.P90), float64(got.TTFT.P90), firstToken, "%s %v", name, v.Set)
			assert.InEpsilon(t, float64(want.TPOT.P50), float64(got.TPOT.P50), eachToken, "%s %v", name, v.Set)
			assert.InEpsilon(t, float64(want.TokenRate), float64(got.TokenRate), 0.03, "%s %v", name, v.Set)
		}
	}
}

func TestTuneGivesSGLangsOwnFlags(t *testing.T) {
	got := servingtrace(t, "tune", filepath.Join(variantsFolder, "sglang-chat"), "--slo", "ttft=500ms,tpot=35ms",
		"--set", "disable-radix-cache=true,schedule-conservativeness=0.5").requireSuccess(t)
	assert.Regexp(t, `Set: --max-running-requests=(32|48|64) .*--schedule-conservativeness=0.5 --disable-radix-cache\n`, got.stdout)
}

func TestNoTrialIsPlannedForAFlagThatMustBeTakenAway(t *testing.T) {
	model := &predict.Model{Engine: engine.SGLang}
	result := tune.Result{Best: tune.Candidate{Changes: predict.Settings{engine.Async: 1}}}
	_, err := new(launchOptions).planTrials(model, result, nil)
	assert.ErrorContains(t, err, "to start without --disable-overlap-schedule")
}
