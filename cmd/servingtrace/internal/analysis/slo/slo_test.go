package slo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestVerdicts(t *testing.T) {
	type attrs = recordstest.Attrs
	const in, ttft, tpot, tokens = semconv.BudgetPrefix, semconv.TimeToFirstToken, semconv.TimePerOutputToken, semconv.OutputTokens
	var objectives Objectives
	require.NoError(t, objectives.Set("ttft=500ms, tpot=20ms"))
	var tally Tally
	for name, test := range map[string]struct {
		attrs attrs
		want  Verdict
	}{
		"at the limits": {attrs{ttft: 0.5, tpot: 0.02, tokens: 9}, Verdict{Judged: true}},
		"one token":     {attrs{ttft: 0.1, tokens: 1}, Verdict{Judged: true}},
		"no figure":     {attrs{tpot: 0.01, tokens: 9}, Verdict{}},
		"cut off":       {attrs{ttft: 0.1, tokens: 1, semconv.Outcome: semconv.Unfinished}, Verdict{}},
		"gave up":       {attrs{in + "queue": 2.0, semconv.Outcome: semconv.Aborted}, Verdict{true, FirstToken, "queue"}},
		"failed":        {attrs{semconv.Outcome: semconv.Aborted}, Verdict{true, Answer, "aborted"}},
		"long prompt":   {attrs{ttft: 2.0, in + "prefill": 0.6, in + "queue": 1.4}, Verdict{true, FirstToken, "prefill"}},
		"queued, then stalled": {
			attrs{ttft: 0.9, semconv.TimeInPrefill: 0.1, in + "prefill": 0.1, in + "queue": 0.8, in + "interference": 5.0},
			Verdict{true, FirstToken, "queue"},
		},
		"stalled": {
			attrs{ttft: 0.1, tpot: 0.025, tokens: 101, in + "decode": 1.9, in + "interference": 0.6},
			Verdict{true, EachToken, "interference"},
		},
		"slow model": {
			attrs{ttft: 0.1, tpot: 0.03, tokens: 101, in + "decode": 2.4, in + "interference": 0.6},
			Verdict{true, EachToken, "decode"},
		},
	} {
		r := recordstest.New().Request("a", 0, 3000, test.attrs).Recording().Requests[0]
		assert.Equal(t, test.want, objectives.Judge(r), name)
		tally.Add(r, test.want)
	}
	assert.Contains(t, tally.Result(objectives, records.Window{}, 2).String(), `SLO ttft=500ms,tpot=20ms: met by 2 of 8 requests (25.0%); 2 more are unfinished or lack a figure
goodput: 1 requests/s, 5 output tokens/s
        2 missed ttft    queue
`)
	assert.Equal(t, "99.9%", Percent(0.99999))
}

func TestBadLimitsAreRefused(t *testing.T) {
	for _, text := range []string{"", "ttft", "ttft=500", "ttft=0s", "itl=1s", "e2e=1s,e2e=2s"} {
		assert.Error(t, new(Objectives).Set(text), text)
	}
}

func TestGoodputInTokensIsUnknownWithoutTheirCounts(t *testing.T) {
	var tally Tally
	tally.Add(recordstest.New().Request("a", 0, 1000, nil).Recording().Requests[0], Verdict{Judged: true})
	assert.Contains(t, tally.Result(nil, records.Window{}, 1).String(), "goodput: 1 requests/s, – output tokens/s")
}
