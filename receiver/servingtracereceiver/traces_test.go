package servingtracereceiver

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

func TestSkippedTracesAreCountedOnce(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Path(t, "torch", ""))))
		kineto.New().Write(t, dir, "graph_capture_rank_0.1.pt.trace.json")
		f.start()
		settle()
		settle()
		got, err := f.telemetry.GetMetric("otelcol_serving_trace_files_skipped")
		require.NoError(t, err)
		counts := map[string]int64{}
		for _, point := range got.Data.(metricdata.Sum[int64]).DataPoints {
			cause, _ := point.Attributes.Value("cause")
			counts[cause.AsString()] = point.Value
		}
		assert.Equal(t, map[string]int64{"repeated": 1, "no_steps": 1}, counts)
	})
}
