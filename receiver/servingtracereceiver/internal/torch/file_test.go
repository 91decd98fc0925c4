package torch

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func TestWhatANameTells(t *testing.T) {
	const ascendFile = "_77_20260101_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json"
	type told struct {
		host, replica string
		rank          int64
		leads         bool
	}
	found := mustRead(t, decoding(1).JSON())
	found.rank = event.Unknown
	for name, want := range map[string]told{
		"pod-1_77.5.pt.trace.json":                      {"pod-1", "", event.Unknown, true},
		"frank1_77.5.pt.trace.json":                     {"frank1", "", event.Unknown, true},
		"1798-rank-2.5.pt.trace.json":                   {"unknown", "", 2, false},
		"dp1_pp0_tp0_dcp0_ep2_rank2.5.pt.trace.json.gz": {"unknown", "1", 2, true},
		"17.5-TP-1.trace.json.gz":                       {"unknown", "", 1, false},
		"17.5-TP-1-DP-1-EP-1.trace.json.gz":             {"unknown", "1", 1, true},
		"node" + ascendFile:                             {"node", "", event.Unknown, true},
		"rank1" + ascendFile:                            {"unknown", "", 1, false},
		"run_dp0_pp0_tp1_dcp0_ep1_rank1" + ascendFile:   {"unknown", "0", 1, false},
	} {
		process, worker := found.identify(filepath.Join(t.TempDir(), name))
		assert.Equal(t, want, told{process.Host, worker.Replica, worker.Rank, worker.Leads}, name)
	}
}

func TestAnAscendFolderAwaitsAnalysisUntilItHasATrace(t *testing.T) {
	dir := t.TempDir()
	info := filepath.Join(dir, "profiler_info_0.json")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, ascendOutput), 0o700))
	assert.True(t, AwaitsAnalysis(info))
	_, err := NewReader(t.Context(), false).Open(info).Describe()
	assert.ErrorContains(t, err, "analyse")
	require.NoError(t, os.WriteFile(filepath.Join(dir, ascendOutput, ascendName), nil, 0o600))
	assert.False(t, AwaitsAnalysis(info))
}

func TestACollectorsTracesShareALimitedMemory(t *testing.T) {
	const steps = 1000
	data := decoding(steps).JSON()
	r := NewReader(t.Context(), true)
	r.memory = 2 * steps * stepCost
	first, err := r.read(bytes.NewReader(data))
	require.NoError(t, err)

	file := bytes.NewReader(data)
	_, err = r.read(file)
	require.ErrorIs(t, err, source.ErrTooLarge)
	assert.ErrorContains(t, err, "servingtrace export")
	assert.Positive(t, file.Len(), "it stops reading at the limit")
	runtime.KeepAlive(first)

	require.Eventually(t, func() bool {
		runtime.GC()
		return r.held.Load() == 0
	}, time.Minute, 10*time.Millisecond, "a trace that is gone gives its memory back")

	r = NewReader(t.Context(), false)
	r.memory = 0
	_, err = r.read(bytes.NewReader(data))
	assert.NoError(t, err, "the command line has no limit")
}
