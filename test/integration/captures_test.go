//go:build captures

// These traces are other people's, so the repository cannot hold them: see make test-captures.

package integration_test

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
	"github.com/servingtrace/servingtrace/test/offline"
)

var (
	captures     = flag.String("captures", "", "a folder of folders, each with a gzipped trace and its EXPECTED.txt")
	expectedStep = regexp.MustCompile(`(?m)^ +step \d+ (prefill|mixed|decode) \S+ start_ns=(\d+) (.*)$`)
)

func TestCapturesMatchTheirExpectedFigures(t *testing.T) {
	require.NotEmpty(t, *captures, "name the traces' folder with -captures")
	paths, err := filepath.Glob(filepath.Join(*captures, "*", "*.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { checkCapture(t, path) })
	}
}

func checkCapture(t *testing.T, path string) {
	text, err := os.ReadFile(filepath.Join(filepath.Dir(path), "EXPECTED.txt"))
	require.NoError(t, err)
	want := expectedStep.FindAllStringSubmatch(string(text), -1)
	if len(want) == 0 {
		reading, err := offline.NewJob(path).Run(t.Context(), new(testkit.Sink).ConsumeTraces)
		assert.ErrorIs(t, err, servingtracereceiver.ErrNoRecording)
		assert.Zero(t, reading.FilesLost)
		return
	}
	spans := derive(t, path)
	testkit.CheckStructure(t, spans)
	got := spans.Named("execute_model")
	require.Len(t, got, len(want))
	keys := map[string]string{"host_ms": "host_time", "device_span_ms": "device_time", "device_busy_ms": "device_busy_time", "engine_step_ms": "engine_time"}
	worst := 0.0
	for i, step := range want {
		assert.Equal(t, step[1], got[i].Attrs["serving.step.phase"])
		start, err := strconv.ParseInt(step[2], 10, 64)
		require.NoError(t, err)
		worst = max(worst, math.Abs(float64(got[i].Start-start))/1e6)
		for field := range strings.FieldsSeq(step[3]) {
			if name, value, _ := strings.Cut(field, "="); keys[name] != "" {
				milliseconds, err := strconv.ParseFloat(value, 64)
				require.NoError(t, err)
				worst = max(worst, math.Abs(milliseconds-1000*got[i].Number("serving.step."+keys[name])))
			}
		}
	}
	t.Logf("%d steps; the largest difference is %.4f ms", len(got), worst)
	assert.LessOrEqual(t, worst, 0.01)
}
