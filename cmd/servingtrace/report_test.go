package main

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// reportFolder is the output of a report.
type reportFolder string

type summaryJSON struct {
	Warnings []string
	Service  map[string]any
	Requests map[string]map[string]any
	Findings []struct{ Kind string }
	HeatMaps []heatmap.Map `json:"heat_maps"`
}

func reportOf(t *testing.T, args ...string) reportFolder {
	t.Helper()
	dir := t.TempDir()
	servingtrace(t, append([]string{"report", "--out", dir}, args...)...).requireSuccess(t)
	return reportFolder(dir)
}

func (r reportFolder) text(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(string(r), name))
	require.NoError(t, err)
	return string(data)
}

func (r reportFolder) summary(t *testing.T) (s summaryJSON) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.text(t, "summary.json")), &s))
	return s
}

func (r reportFolder) rows(t *testing.T, name string) (rows []map[string]string) {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(r.text(t, name))).ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range line {
			row[lines[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

func cellNumber(t *testing.T, cell string) float64 {
	t.Helper()
	number, err := strconv.ParseFloat(cell, 64)
	require.NoError(t, err)
	return number
}

func TestTablesOfAConstructedRun(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 3)
	v.Arrive(300, "rejected")
	v.Worker.Add("forward", 7, 13, `{"type": 2}`)
	v.Worker.Add("forward", 17, 24, `{"type": 2}`)
	got := reportOf(t, testkit.Write(t, v.Processes()...))

	assert.True(t, strings.HasPrefix(got.text(t, "request.csv"), "http_rid,start_datetime,start_time(ms),recv_token_size,reply_token_size,"+
		"execution_time(ms),queue_wait_time(ms),first_token_latency(ms),cache_hit_rate,"))
	requests := got.rows(t, "request.csv")
	require.Len(t, requests, 2)
	assert.Subset(t, requests[0], map[string]string{
		"http_rid": "a", "recv_token_size": "8", "reply_token_size": "3", "execution_time(ms)": "37.1", "queue_wait_time(ms)": "3",
		"first_token_latency(ms)": "16", "time_per_output_token(ms)": "10", "budget_decode(ms)": "18", "budget_preempted(ms)": "0",
		"start_time(ms)": strconv.FormatInt(testkit.Epoch/1e6, 10) + ".000",
	})
	assert.Regexp(t, `^2026-09-2\d \d\d:\d\d:\d\d:000000$`, requests[0]["start_datetime"])
	assert.Subset(t, requests[1], map[string]string{
		"outcome": "unfinished", "recv_token_size": "", "execution_time(ms)": "", "queue_wait_time(ms)": "", "first_token_latency(ms)": "", "cache_hit_rate": "",
	})

	batches := got.rows(t, "batch.csv")
	require.Len(t, batches, 6)
	assert.Subset(t, batches[0], map[string]string{"name": "batchFrameworkProcessing", "during_time(ms)": "1", "batch_type": "Prefill"})
	assert.Subset(t, batches[3], map[string]string{
		"name": "modelExec", "during_time(ms)": "9", "batch_type": "Decode", "decode_batch_size": "1", "prefill_scheduled_tokens": "0", "total_blocks": "",
	})
	assert.Regexp(t, `:016000$`, batches[3]["start_datetime"])

	forwards := got.rows(t, "forward.csv")
	require.Len(t, forwards, 2)
	assert.Subset(t, forwards[0], map[string]string{"relative_start_time(ms)": "0", "during_time(ms)": "6", "bubble_time(ms)": "4", "prof_id": "pod-12"})
	assert.Subset(t, forwards[1], map[string]string{"relative_start_time(ms)": "10", "bubble_time(ms)": "", "forward_iter": "2", "batch_type": "Decode"})
}

func TestTablesSayWhatTheSpansSay(t *testing.T) {
	for _, name := range []string{"serve-preempt", "serve-late", "serve-mp", "offline-nostats", "mindie-async"} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "spans.jsonl")
			servingtrace(t, "export", testkit.Prof(t, name), "--output", file).requireSuccess(t)
			spans, got := testkit.ReadSpans(t, file), reportOf(t, testkit.Prof(t, name))

			assert.Len(t, got.rows(t, "batch.csv"), len(spans.Named(semconv.Schedule))+len(spans.Named(semconv.ExecuteModel)))
			assert.Len(t, got.rows(t, "forward.csv"), len(spans.Named("forward")))
			rows := got.rows(t, "request.csv")
			require.Len(t, rows, len(spans.Named(semconv.Request)))
			for _, row := range rows {
				span := spans.Requests(row["http_rid"])[0]
				for column, key := range map[string]string{
					"execution_time(ms)": semconv.EndToEnd, "queue_wait_time(ms)": semconv.TimeInQueue,
					"first_token_latency(ms)": semconv.TimeToFirstToken, "time_per_output_token(ms)": semconv.TimePerOutputToken,
				} {
					if _, known := span.Attrs[key]; known {
						assert.InDelta(t, 1000*span.Number(key), cellNumber(t, row[column]), 1e-5, column)
					} else {
						assert.Empty(t, row[column], column)
					}
				}
			}
		})
	}
}

func TestRatesAreWithheldFromARecordingWithHoles(t *testing.T) {
	assert.Nil(t, reportOf(t, testkit.Prof(t, "serve-late")).summary(t).Service["output_tokens_per_second"])

	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 3)
	assert.InDelta(t, 3/0.0371, reportOf(t, testkit.Write(t, v.Processes()...)).summary(t).Service["output_tokens_per_second"], 1e-3)
}

func TestADisaggregatedRequestIsOneRow(t *testing.T) {
	prof := testkit.Prof(t, "mindie-pd")
	rows := reportOf(t, prof).rows(t, "request.csv")
	require.Len(t, rows, 24)
	for _, row := range rows {
		assert.Greater(t, cellNumber(t, row["execution_time(ms)"]), cellNumber(t, row["first_token_latency(ms)"])+cellNumber(t, row["decode_time(ms)"]))
	}

	skewed := reportOf(t, prof, "--clock-offset", "mindie-d0=-1s").summary(t)
	assert.Zero(t, skewed.Requests["end_to_end_ms"]["count"])
	assert.EqualValues(t, 24, skewed.Requests["time_to_first_token_ms"]["count"])
	assert.Contains(t, strings.Join(skewed.Warnings, "\n"), "the clock of mindie-d0")
}

func TestFindingsOfTheRecordings(t *testing.T) {
	for name, want := range map[string][]string{
		"serve-preempt":  {"kv_shortage"},
		"serve-stall":    {"prefill_stalls_decode"},
		"serve-logprobs": {"slow_sampling", "front_end"},
		"offline-sweep":  nil,
		"serve-chunked":  {"batch_limit", "prefill_stalls_decode"},
		"serve-dp":       {"batch_limit", "batch_limit"}, // One for each rank.
		"serve-mp":       {"batch_limit"},
		"mindie-swap":    {"kv_shortage"},
		// Its sampling stage is long because it waits for the device there.
		"mindie-async": {"prefill_stalls_decode", "batch_limit"},
		// One instance computes far more tokens than the other, as it should.
		"mindie-pd": nil,
	} {
		var kinds []string
		for _, finding := range reportOf(t, testkit.Prof(t, name), "--no-perfetto").summary(t).Findings {
			kinds = append(kinds, finding.Kind)
		}
		assert.Equal(t, want, kinds, name)
	}
}

func TestIdsStayText(t *testing.T) {
	cells := map[string]string{
		`=HYPERLINK("x")`: `'=HYPERLINK("x")`, "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": " '=1", "a;=1": "a;'=1",
		"a,\"b\"\r\nc": "a,\"b\"\uFFFD\uFFFDc", "\t=1": "\uFFFD=1", "</script><img src=x>": "</script><img src=x>", "a-1": "a-1",
	}
	v := testkit.NewVLLM()
	var at float64
	var want, got []string
	for id, cell := range cells {
		at = v.Serve(at, id, id, 2) + 50
		want = append(want, cell)
	}
	report := reportOf(t, testkit.Write(t, v.Processes()...))

	for _, row := range report.rows(t, "request.csv") {
		got = append(got, row["http_rid"])
	}
	assert.Equal(t, want, got)
	assert.NotContains(t, report.text(t, "report.html"), "<img src=x>")
	assert.Contains(t, report.text(t, "report.html"), "&lt;/script&gt;&lt;img src=x&gt;")
	assert.True(t, json.Valid([]byte(report.text(t, "chrome_tracing.json"))))
}

func TestTheTimelineHasEverySpanAndItsSlicesNest(t *testing.T) {
	for _, name := range []string{"serve-preempt", "serve-async", "mindie-pd"} {
		file := filepath.Join(t.TempDir(), "spans.jsonl")
		servingtrace(t, "export", testkit.Prof(t, name), "--output", file).requireSuccess(t)
		spans := testkit.ReadSpans(t, file)
		var timeline struct {
			TraceEvents []struct {
				Ph, Name string
				Tid      int
				Ts, Dur  float64
			}
		}
		require.NoError(t, json.Unmarshal([]byte(reportOf(t, testkit.Prof(t, name)).text(t, "chrome_tracing.json")), &timeline))

		const halfNanosecond = 0.0005
		count, open := 0, map[int][]float64{}
		for _, event := range timeline.TraceEvents {
			if event.Ph != "X" {
				continue
			}
			count++
			ends := open[event.Tid]
			for len(ends) > 0 && ends[len(ends)-1] <= event.Ts+halfNanosecond {
				ends = ends[:len(ends)-1]
			}
			if len(ends) > 0 {
				require.LessOrEqual(t, event.Ts+event.Dur, ends[len(ends)-1]+halfNanosecond, "%s: %s", name, event.Name)
			}
			open[event.Tid] = append(ends, event.Ts+event.Dur)
		}
		assert.Equal(t, len(spans)-len(spans.Named(semconv.Step)), count, name)
	}
}
