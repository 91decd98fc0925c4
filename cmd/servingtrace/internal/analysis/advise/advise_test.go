package advise

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/recordingtest"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// adviceOn returns what is added to a finding of a kind, for each of the recording's schedulers.
func adviceOn(rec *records.Recording, kind string) (advice []string) {
	var found []findings.Finding
	for _, scheduler := range rec.Schedulers {
		found = append(found, findings.Finding{Kind: kind, Scheduler: scheduler.String()})
	}
	Quantify(rec, found)
	for _, finding := range found {
		advice = append(advice, finding.Try)
	}
	return advice
}

func TestAdviceComesFromTheFindingsOwnScheduler(t *testing.T) {
	short, ample := testkit.Prof(t, "mindie-swap"), testkit.Prof(t, "serve-basic")
	alone := adviceOn(recordingtest.Read(t, short), "kv_shortage")
	require.Len(t, alone, 1)
	assert.Regexp(t, `^Predicted for this load with [\d.]+ times the KV cache: mean end-to-end time from`, alone[0])
	assert.ElementsMatch(t, []string{alone[0], ""}, adviceOn(recordingtest.Read(t, short, ample), "kv_shortage"))
}

func TestNothingIsAdvisedWithoutASoundGain(t *testing.T) {
	for _, c := range []struct{ why, recording, kind string }{
		{"the limit is not what holds it back", "mindie-swap", "batch_limit"},
		{"the cache is large enough", "mindie-basic", "kv_shortage"},
		{"no setting mends it", "mindie-swap", "slow_steps"},
		{"the recording is too short", "serve-stall", "prefill_stalls_decode"},
		{"there is no model of speculation", "serve-spec", "batch_limit"},
	} {
		assert.Equal(t, []string{""}, adviceOn(recordingtest.Read(t, testkit.Prof(t, c.recording)), c.kind), c.why)
	}
}

func TestADisaggregatedServerIsChangedOnTheFindingsSide(t *testing.T) {
	rec := recordingtest.Read(t, testkit.Prof(t, "mindie-pd"))
	require.Len(t, rec.Schedulers, 2)
	for _, scheduler := range rec.Schedulers {
		target, ok := newModels(rec).of(scheduler)
		require.True(t, ok)
		assert.Equal(t, scheduler.Role, target.pool.Role)
		assert.Len(t, target.model.Pools, 2)
	}
}

// BenchmarkQuantify tries every remedy, which is the most that a report of one scheduler can ask.
// It also reads the recording, which is the least that a report does.
func BenchmarkQuantify(b *testing.B) {
	folder := os.Getenv("TUNE_RECORDING")
	testkit.Need(b, folder != "", "a recording's folder in TUNE_RECORDING")
	var rec *records.Recording
	b.Run("reading", func(b *testing.B) {
		for b.Loop() {
			rec = recordingtest.Read(b, folder)
		}
	})
	b.Run("advice", func(b *testing.B) {
		for b.Loop() {
			var found []findings.Finding
			for kind := range remedies {
				found = append(found, findings.Finding{Kind: kind, Scheduler: rec.Schedulers[0].String()})
			}
			Quantify(rec, found)
		}
	})
}
