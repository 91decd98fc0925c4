package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// exportedRoots returns the attributes of each request and step that began in a time, by its name and start.
func exportedRoots(t *testing.T, from, to time.Time, args ...string) map[string]map[string]any {
	t.Helper()
	roots := map[string]map[string]any{}
	for line := range strings.Lines(servingtrace(t, append(args, "-o", "-")...).requireSuccess(t).stdout) {
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(line))
		require.NoError(t, err)
		records.Trees(traces, func(tree records.Tree) {
			if start := tree.Root.StartTimestamp().AsTime(); !start.Before(from) && start.Before(to) {
				attrs := tree.Root.Attributes().AsRaw()
				attrs["span"], attrs["end"] = tree.Root.SpanID().String(), tree.Root.EndTimestamp()
				for _, span := range tree.Descendants {
					if span.Name() == semconv.Queue {
						attrs["queue"] = span.Attributes().AsRaw()
					}
				}
				delete(attrs, semconv.StepExpected) // It is learned from all the steps before.
				roots[tree.Root.Name()+start.String()] = attrs
			}
		})
	}
	return roots
}

func TestAWindowHasTheSpansOfAWholeReading(t *testing.T) {
	// One request that fills the batch began 100 s before the window, and the other ends 110 s after it.
	dir, from, to := writeIncident(t), incidentStart.Add(300*time.Second), incidentStart.Add(340*time.Second)
	whole := exportedRoots(t, from, to, "export", dir)
	require.Len(t, whole, 8+160)
	all := func(args ...string) map[string]map[string]any {
		return exportedRoots(t, incidentStart, to.Add(time.Hour), append([]string{"export", dir}, args...)...)
	}
	assert.Equal(t, whole, all("--from", "14:05", "--to", "14:05:40"))
	assert.Equal(t, whole, all("--last", "40s", "--to", to.Format(time.RFC3339)))
}

func TestOnlyTheTimeAroundAWindowIsRead(t *testing.T) {
	steps := incident(incidentStart)
	steps[4] += "a broken line\n"
	// The reading goes a batch at a time, so the second lies some batches after the window.
	for later := range time.Duration(4) {
		steps = append(steps, incident(incidentStart.Add((later+1)*10*time.Minute))...)
	}
	steps = append(steps, "a broken line\n")
	dir := filepath.Dir(writeRun(t, t.TempDir(), incidentStart, steps))
	assert.Contains(t, servingtrace(t, "export", dir).stderr, "skipped 2 rows")
	got := servingtrace(t, "export", dir, "--from", "14:02", "--to", "14:03").requireSuccess(t)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "requests  12: 12 completed\nsteps     48\n")
	assert.Contains(t, got.stdout, "throughput  0.200 requests/s")
}

func TestAWindowOfAProfilersFilesAndOfServerSpans(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 3)
	v.Serve(200_000, "b", "b", 3)
	v.Serve(400_000, "c", "c", 5)
	got := servingtrace(t, "export", testkit.Write(t, v.Processes()...), "--last", "1m", "--shift-to-now").requireSuccess(t)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "requests  1: 1 completed\nsteps     5\n")

	spans := testkit.Path(t, "serve-basic", "native-otlp.jsonl")
	assert.Contains(t, servingtrace(t, "export", spans, "--last", "1h").requireSuccess(t).stdout, "requests  24")
	servingtrace(t, "export", spans, "--last", "1us").requireFailure(t, "began in the chosen part")
}

func TestOneRunOfSeveral(t *testing.T) {
	dir, later := writeIncident(t), incidentStart.Add(time.Hour)
	writeRun(t, dir, later, incident(later)[:40])
	assert.Contains(t, servingtrace(t, "export", dir, "--run", "latest").requireSuccess(t).stdout, "requests  2:")
	assert.Contains(t, servingtrace(t, "export", dir, "--run", "1").requireSuccess(t).stdout, "requests  120:")
	servingtrace(t, "export", dir, "--run", "3").requireFailure(t, "2: 2026-12-01 15:00:00")
	servingtrace(t, "export", dir, "--from", "16:00").requireFailure(t, "the recording runs from 2026-12-01 14:00:00")
}

func TestAnSLOAndGroupsInEveryCommand(t *testing.T) {
	dir, out := writeIncident(t), t.TempDir()
	flags := []string{"--from", "14:05", "--to", "14:06", "--slo", "ttft=1s", "--by", "model"}
	for _, args := range [][]string{{"export", dir}, {"report", dir, "--out", out}, {"compare", dir, dir}} {
		got := servingtrace(t, append(args, flags...)...).requireSuccess(t).stdout
		assert.Contains(t, got, "SLO ttft=1s: met by 1 of 12 requests (8.3%)", args)
		assert.Contains(t, got, "11 missed ttft    queue", args)
		assert.Regexp(t, `\nglobex +1 +250 ms .* 93% +100% .* 100.0%\n`, got, args)
	}
	data, err := os.ReadFile(filepath.Join(out, "summary.json"))
	require.NoError(t, err)
	var file struct {
		SLO    struct{ Met float64 }
		Groups struct{ Rows []struct{ Name string } }
	}
	require.NoError(t, json.Unmarshal(data, &file))
	assert.InDelta(t, 1.0/12, file.SLO.Met, 1e-6)
	assert.Equal(t, []struct{ Name string }{{"globex"}, {"acme"}}, file.Groups.Rows)
	assert.Contains(t, servingtrace(t, "export", dir, "--by", "tenant").stderr, "no request's tenant")
}

func TestMaxStalls(t *testing.T) {
	stalls := func(limit string) int {
		got := servingtrace(t, "export", testkit.Prof(t, "serve-stall"), "-o", "-", "--max-stalls", limit)
		return strings.Count(got.requireSuccess(t).stdout, `"name":"stall"`)
	}
	assert.Zero(t, stalls("0"))
	assert.Less(t, stalls("1"), stalls("3"))
}
