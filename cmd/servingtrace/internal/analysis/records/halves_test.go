package records_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func prefillHalf(spans *recordstest.Spans, id string, start float64) *recordstest.Spans {
	return spans.On("p", "mindie").Request(id, start, start+30, attrs{
		semconv.Role: semconv.Prefill, semconv.Outcome: semconv.Completed, semconv.Partial: true,
		semconv.TimeToFirstToken: 0.025, semconv.TimeInDecode: 0.001, semconv.EndToEnd: 0.030,
		semconv.InputTokens: 8, semconv.OutputTokens: 1, semconv.Steps: 1, semconv.BudgetPrefix + semconv.Queue: 0.005,
	})
}

func decodeHalf(spans *recordstest.Spans, id string, start float64) *recordstest.Spans {
	return spans.On("d", "mindie").Request(id, start, start+100, attrs{
		semconv.Role: semconv.Decode, semconv.Outcome: semconv.Aborted,
		semconv.TimeToFirstToken: 0.010, semconv.TimeInDecode: 0.090, semconv.EndToEnd: 0.100,
		semconv.OutputTokens: 10, semconv.Steps: 9, semconv.BudgetPrefix + semconv.Queue: 0.002,
	})
}

func TestHalvesAreJoinedInEitherOrder(t *testing.T) {
	for _, spans := range []*recordstest.Spans{
		decodeHalf(prefillHalf(recordstest.New(), "a", 0), "a", 40),
		prefillHalf(decodeHalf(recordstest.New(), "a", 40), "a", 0),
	} {
		requests := spans.Recording().Requests
		require.Len(t, requests, 1)
		r := requests[0]
		for id, want := range map[measure.ID]records.Value{
			measure.TimeToFirstToken: 25, measure.TimeInDecode: 90, measure.EndToEnd: 140,
			measure.InputTokens: 8, measure.OutputTokens: 10, measure.Steps: 10,
		} {
			assert.Equal(t, want, r.Get(id), id.Row().Name)
		}
		assert.Equal(t, records.Value(7), r.TimeIn(semconv.Queue))
		assert.Equal(t, semconv.Aborted, r.Outcome)
		assert.True(t, r.Partial, "one half was")
		assert.Zero(t, r.ClockLag)
	}
}

func TestEveryMeasurementSurvivesTheJoin(t *testing.T) {
	var all measure.Values
	for _, row := range measure.All(measure.OfRequest) {
		all.Set(row.ID, 1)
	}
	spans := recordstest.New()
	for i, role := range []string{semconv.Prefill, semconv.Decode} {
		start := float64(2000 * i)
		all.Put(spans.Add(semconv.Request, start, start+1000, attrs{semconv.Role: role}).Attributes())
	}
	requests := spans.Recording().Requests
	require.Len(t, requests, 1)
	for _, row := range measure.All(measure.OfRequest) {
		assert.Positive(t, requests[0].Get(row.ID).Or(0), row.Name)
	}
}

func TestClocksThatDisagreeGiveNoEndToEnd(t *testing.T) {
	r := decodeHalf(prefillHalf(recordstest.New(), "a", 0), "a", 15).Recording().Requests[0]
	assert.False(t, r.Get(measure.EndToEnd).Known())
	assert.Equal(t, 10*time.Millisecond, r.ClockLag)
}

func TestALoneHalfTellsOnlyOfItsOwnWork(t *testing.T) {
	requests := decodeHalf(prefillHalf(recordstest.New(), "a", 0), "b", 40).Recording().Requests
	require.Len(t, requests, 2)
	for i, want := range [][]string{{"25", "", ""}, {"", "90", ""}} {
		r := requests[i]
		got := []string{r.FirstToken().String(), r.Get(measure.TimeInDecode).String(), r.Get(measure.EndToEnd).String()}
		assert.Equal(t, want, got, r.Role)
	}
}

func TestLiveALoneHalfWaitsOnlyForMaxWait(t *testing.T) {
	var got []*records.Request
	reader := records.NewReader(records.Consumer{Request: func(r *records.Request) { got = append(got, r) }})
	reader.MaxWait = 10 * time.Second
	for i := range 1000 {
		reader.Add(prefillHalf(recordstest.New(), fmt.Sprint(i), float64(i)*1000).Traces)
		require.Len(t, got, max(i+1-10, 0), "ten wait at most")
	}
	reader.Add(decodeHalf(recordstest.New(), "999", 999_040).Traces)
	assert.Equal(t, "p", got[len(got)-1].PrefillHost, "one that still waits is joined")

	reader.Advance(testkit.At(1_010_000))
	assert.Len(t, got, 1000, "an idle server holds none back")
}

func TestFromFilesOneHostCanBeReadFarAheadOfAnother(t *testing.T) {
	var collector records.Collector
	reader := records.NewReader(collector.Consumer())
	reader.Add(prefillHalf(recordstest.New(), "a", 0).Traces)
	reader.Add(recordstest.New().Step(86400e3, 86401e3, nil).Traces)
	reader.Add(decodeHalf(recordstest.New(), "a", 40).Traces)
	reader.Close(records.Window{})
	assert.Len(t, collector.Finish().Requests, 1)
}

func TestAVLLMClientGetsItsFirstTokenFromTheDecodeHalf(t *testing.T) {
	firstToken := func(decodeStart float64, decode attrs) records.Value {
		spans := recordstest.New().On("p", "vllm")
		spans.Request("a", 0, 30, attrs{semconv.Role: semconv.Prefill, semconv.TimeToFirstToken: 0.025})
		decode[semconv.Role] = semconv.Decode
		return spans.On("d", "vllm").Request("a", decodeStart, 900, decode).Recording().Requests[0].FirstToken()
	}
	assert.Equal(t, records.Value(640), firstToken(40, attrs{semconv.TimeToFirstToken: 0.6}))
	assert.False(t, firstToken(40, attrs{}).Known(), "the transfer failed, so the client had no token")
	assert.False(t, firstToken(10, attrs{semconv.TimeToFirstToken: 0.6}).Known(), "the clocks disagree")
}

func TestTwoSidesOnOneHostKeepTheirRoles(t *testing.T) {
	const prefillPID, decodePID = 7, 8
	rec := recordstest.New().
		Request("a", 0, 10, recordstest.Attrs{semconv.Role: semconv.Prefill, semconv.ProcessID: prefillPID}).
		Step(0, 10, recordstest.Attrs{semconv.ProcessID: prefillPID}).
		Request("a", 20, 30, recordstest.Attrs{semconv.Role: semconv.Decode, semconv.ProcessID: decodePID}).
		Step(20, 30, recordstest.Attrs{semconv.ProcessID: decodePID}).
		Step(40, 50, recordstest.Attrs{semconv.ProcessID: 9}).
		Recording()
	roles := map[int64]string{}
	for _, s := range rec.Schedulers {
		roles[s.PID] = s.Role
	}
	assert.Len(t, rec.Requests, 1)
	assert.Equal(t, map[int64]string{prefillPID: semconv.Prefill, decodePID: semconv.Decode, 9: ""}, roles)
}
