package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// countIn returns the number that a pattern's group matches in the summary, or 0.
func countIn(t *testing.T, table, pattern string) float64 {
	t.Helper()
	if match := regexp.MustCompile(`(?m)` + pattern).FindStringSubmatch(table); match != nil {
		return cellNumber(t, match[1])
	}
	return 0
}

// assertAgreement holds every count, percentile and budget of export's summary against summary.json.
func assertAgreement(t *testing.T, path string) (table string) {
	t.Helper()
	table = servingtrace(t, "export", path).requireSuccess(t).stdout
	var file struct {
		Service  records.Counts
		Requests map[string]records.Statistics
		Budget   map[string]float64 `json:"request_time_ms"`
		Steps    map[string]struct {
			Execute records.Statistics `json:"execute_model_ms"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(reportOf(t, path, "--no-perfetto").text(t, "summary.json")), &file))

	counts := map[string]int{
		`^requests +(\d+)`: file.Service.Requests, `(\d+) recorded only in part`: file.Service.Partial,
		`^steps +(\d+)`: file.Service.Steps, `(\d+) slow\)`: file.Service.Slow,
	}
	for outcome, count := range file.Service.Outcomes {
		counts[`^requests .* (\d+) `+outcome] = count
	}
	for pattern, want := range counts {
		assert.EqualValues(t, want, countIn(t, table, pattern), pattern)
	}

	percentiles, budget, _ := strings.Cut(table, "where the time went")
	rows := map[string]records.Statistics{}
	for _, key := range []string{"queue", "prefill", "decode", "time_to_first_token"} {
		rows[strings.ReplaceAll(key, "_", " ")] = file.Requests[key+"_ms"]
	}
	for phase, steps := range file.Steps {
		rows[strings.TrimSuffix("execute_model "+phase, " "+records.UnknownPhase)] = steps.Execute
	}
	for label, want := range rows {
		for i, value := range []records.Value{records.Value(want.Count), want.P50, want.P90, want.P99} {
			pattern := fmt.Sprintf(`^%s(?: +[\d.]+){%d} +([\d.]+)`, label, i)
			assert.InDelta(t, float64(value), countIn(t, percentiles, pattern), 0.01, "%s, column %d", label, i)
		}
	}

	var total float64
	for _, ms := range file.Budget {
		total += ms
	}
	for part, ms := range file.Budget {
		if ms >= total/1000 { // The summary leaves out smaller parts.
			assert.InDelta(t, ms/1000, countIn(t, budget, `^`+part+` .*% +([\d.]+)`), 0.001, part)
		}
	}
	return table
}

func TestTheSummaryAndTheReportAgreeOnEveryRecording(t *testing.T) {
	names := testkit.Recordings(t, "*")
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(name, func(t *testing.T) { assertAgreement(t, testkit.Prof(t, name)) })
	}
}

func TestARequestIsPartialIfOnlyItsPrefillHalfIs(t *testing.T) {
	processes := testkit.Load(t, "mindie-pd")
	for i, p := range processes {
		if p.Host == "mindie-p0" {
			processes[i] = p.Without(func(r testkit.Row) bool { return r.Name == "httpReq" || r.Name == "encode" })
		}
	}
	assert.Contains(t, assertAgreement(t, testkit.Write(t, processes...)), "(24 recorded only in part)")
}

func TestTheRanksOfOneMindIEDaemonAreReportedApart(t *testing.T) {
	m := testkit.NewMindIE(2)
	for i := range 10 {
		m.Serve(0, float64(i)*700, 10, 60, fmt.Sprint("a", i))
		var ids []string
		for j := range 8 {
			ids = append(ids, fmt.Sprint("b", i, "-", j))
		}
		m.Serve(1, float64(i)*700+3, 11, 60, ids...)
	}
	slices.SortStableFunc(m.Daemon.Rows, func(a, b testkit.Row) int { return cmp.Compare(a.End, b.End) })
	got := reportOf(t, testkit.Write(t, m.Processes()...), "--no-perfetto")

	for file, rowsOfEach := range map[string]int{"batch.csv": 1200, "forward.csv": 600} {
		rows := map[string]int{}
		for _, row := range got.rows(t, file) {
			rows["rank "+row["dp_rank"]+", batch "+row["batch_size"]]++
		}
		assert.Equal(t, map[string]int{"rank 0, batch 1": rowsOfEach, "rank 1, batch 8": rowsOfEach}, rows, file)
	}
	assert.Contains(t, got.summary(t).Findings, struct{ Kind string }{"uneven_load"})
	assert.Contains(t, got.text(t, "summary.json"), "npu pid 20, DP rank 1 computed")
}
