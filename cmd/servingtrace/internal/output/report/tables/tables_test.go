package tables

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type writeFunc = func(io.Writer, *records.Recording) error

func linesOf(t *testing.T, write writeFunc, rec *records.Recording) [][]string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, write(&out, rec))
	lines, err := csv.NewReader(&out).ReadAll()
	require.NoError(t, err)
	return lines
}

func cellsOf(lines [][]string, name string) (cells []string) {
	for _, line := range lines[1:] {
		cells = append(cells, line[slices.Index(lines[0], name)])
	}
	return cells
}

// Users' scripts rely on the released columns, which testdata lists.
func TestReleasedColumnsKeepTheirNamesAndPlaces(t *testing.T) {
	for name, write := range map[string]writeFunc{"request": Requests, "batch": Batches, "forward": Forwards} {
		data, err := os.ReadFile(filepath.Join("testdata", name+"-columns.txt"))
		require.NoError(t, err)
		released := strings.Fields(string(data))
		header := linesOf(t, write, &records.Recording{})[0]
		require.GreaterOrEqual(t, len(header), len(released))
		assert.Equal(t, released, header[:len(released)], name)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(header))), len(header), "%s repeats a column", name)
	}
}

func TestEveryMeasurementHasOneColumn(t *testing.T) {
	recordstest.ForEachMeasurement(t, func(t *testing.T, row *measure.Measurement, rec *records.Recording, want records.Value) {
		write := map[measure.Subject]writeFunc{measure.OfStep: Batches, measure.OfRequest: Requests}[row.Of]
		cells := linesOf(t, write, rec)[1]
		columns := 1
		if row.ID == measure.BatchRequests {
			columns++ // In a decode step, decode_batch_size equals it.
		}
		assert.Len(t, slices.DeleteFunc(cells, func(cell string) bool { return cell != want.String() }), columns)
	})
}

func TestASchedulingPassHasTheEnginesNameForIt(t *testing.T) {
	for name, want := range map[string]string{
		"vllm": "batchFrameworkProcessing", "mindie": "BatchSchedule", "another": "batchFrameworkProcessing",
	} {
		spans := recordstest.New().On("pod", name).Step(0, 10, nil)
		spans.Add(semconv.Schedule, 0, 1, nil)
		assert.Equal(t, []string{want, "modelExec"}, cellsOf(linesOf(t, Batches, spans.Recording()), "name"))
	}
}

func TestABubbleLastsUntilTheSameWorkersNextPass(t *testing.T) {
	rec := recordstest.New().
		Step(0, 10, nil).Stage("forward", 12, 1, 6).Stage("forward", 13, 2, 9).
		Step(10, 20, nil).Stage("forward", 12, 11, 16).Stage("forward", 13, 12, 19).Recording()
	lines := linesOf(t, Forwards, rec)
	assert.Equal(t, []string{"5", "", "3", ""}, cellsOf(lines, "bubble_time(ms)"))
	assert.Equal(t, []string{"0", "10", "1", "11"}, cellsOf(lines, "relative_start_time(ms)"))
}

func TestAClientsTextCannotBecomeAFormula(t *testing.T) {
	for id, want := range map[string]string{"=1": "'=1", "a; @b": "a; '@b", "a\nb": "a\uFFFDb", "a-1": "a-1"} {
		rec := recordstest.New().Request(id, 0, 1, nil).Recording()
		assert.Equal(t, []string{want}, cellsOf(linesOf(t, Requests, rec), "http_rid"))
	}
}

func TestARequestHasItsModelAndTenantAsText(t *testing.T) {
	attrs := recordstest.Attrs{semconv.RequestModel: "lora", semconv.Tenant: "=acme"}
	lines := linesOf(t, Requests, recordstest.New().Request("a", 0, 1, attrs).Recording())
	assert.Equal(t, []string{"lora"}, cellsOf(lines, "model"))
	assert.Equal(t, []string{"'=acme"}, cellsOf(lines, "tenant"))
}

func TestISOTimesAreUTCAndOfOneWidth(t *testing.T) {
	rec := &records.Recording{Requests: []*records.Request{
		{Route: &records.Route{}, Start: 86400e9, End: 86401e9 + 1500, Budget: make([]records.Value, len(semconv.BudgetParts))},
	}}
	lines := linesOf(t, Requests, rec)
	assert.Equal(t, []string{"1970-01-02T00:00:00.000000Z"}, cellsOf(lines, "start_iso"))
	assert.Equal(t, []string{"1970-01-02T00:00:01.000001Z"}, cellsOf(lines, "end_iso"))
}
