// Package recordingtest reads recordings for the tests of the analysis packages.
package recordingtest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
)

// Read returns what the commands get from some folders.
func Read(t testing.TB, folders ...string) *records.Recording {
	t.Helper()
	var collector records.Collector
	reader := records.NewReader(collector.Consumer())
	job := pipeline.NewJob(folders...)
	job.Logger = zap.NewNop()
	_, err := job.Run(t.Context(), func(_ context.Context, traces ptrace.Traces) error {
		reader.Add(traces)
		return nil
	})
	require.NoError(t, err)
	reader.Close(records.Window{})
	return collector.Finish()
}
