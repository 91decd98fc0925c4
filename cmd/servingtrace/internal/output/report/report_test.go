package report

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
	"github.com/servingtrace/servingtrace/internal/measure"
)

func TestEveryMeasurementIsInTheSummaryOnce(t *testing.T) {
	recordstest.ForEachMeasurement(t, func(t *testing.T, _ *measure.Measurement, rec *records.Recording, want records.Value) {
		var out strings.Builder
		require.NoError(t, WriteJSON(&out, summarize(page.Content{Recording: rec})))
		assert.Equal(t, 1, strings.Count(out.String(), `"p50": `+want.String()))
	})
}

func fileNames(t *testing.T, dir string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	return names
}

func TestAReportIsWrittenWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	spans := recordstest.New().Step(0, 10, nil)
	begin := func(timeline bool) *Writer {
		w, err := NewWriter(dir, nil, timeline)
		require.NoError(t, err)
		t.Cleanup(w.Discard)
		require.NoError(t, w.Add(spans.Traces))
		return w
	}
	content := page.Content{Recording: spans.Recording()}

	begin(true).Discard()
	assert.Empty(t, fileNames(t, dir))

	stale, err := begin(true).Commit(content)
	require.NoError(t, err)
	assert.Empty(t, stale)
	assert.Equal(t, []string{"batch.csv", timelineFile, "forward.csv", PageFile, "request.csv", "summary.json"}, fileNames(t, dir))

	stale, err = begin(false).Commit(content)
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, timelineFile)}, stale, "it is of the earlier report")
}
