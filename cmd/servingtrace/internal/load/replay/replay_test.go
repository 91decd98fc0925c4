package replay

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai/openaitest"
)

var tokens = Tokens{Seed: 1, Vocabulary: 10000}

func senderTo(t *testing.T, server *openaitest.Server) Sender {
	t.Helper()
	return Sender{Client: server.Start(t), Tokens: tokens}
}

// steady returns requests whose prompts' lengths count them from 1.
func steady(count int, gap float64) (load simulate.Load) {
	for i := range count {
		load.Requests = append(load.Requests, simulate.Request{Arrival: float64(i) * gap, Prompt: i + 1, Output: 3})
	}
	return load
}

func sharedLength(a, b []int) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func TestPromptsShareJustTheRecordedPrefixes(t *testing.T) {
	with := func(prefix ...simulate.Segment) simulate.Request {
		return simulate.Request{Prompt: 100, Prefix: prefix}
	}
	long := tokens.prompt(0, with(simulate.Segment{Sequence: 0, End: 32}, simulate.Segment{Sequence: 1, End: 120}))
	require.Len(t, long, 100)
	assert.GreaterOrEqual(t, slices.Min(long), 1000)
	assert.Less(t, slices.Max(long), 10000)
	for want, request := range map[int]simulate.Request{
		0:  with(),
		16: with(simulate.Segment{Sequence: 0, End: 16}, simulate.Segment{Sequence: 2, End: 64}),
		32: with(simulate.Segment{Sequence: 0, End: 48}),
		64: with(simulate.Segment{Sequence: 0, End: 32}, simulate.Segment{Sequence: 1, End: 64}),
	} {
		assert.Equal(t, want, sharedLength(long, tokens.prompt(1, request)))
	}
	own := tokens.prompt(0, with())
	assert.Equal(t, own, tokens.prompt(0, with()))
	assert.Zero(t, sharedLength(own, long))
	assert.Zero(t, sharedLength(own, tokens.prompt(1, with())))
	assert.Zero(t, sharedLength(own, Tokens{Seed: 2, Vocabulary: 10000}.prompt(0, with())))
}

func TestAnOpenLoopKeepsItsTimesWhileNothingIsAnswered(t *testing.T) {
	const count, gap = 5, 30 * time.Millisecond
	var arrived sync.WaitGroup
	arrived.Add(count)
	server := &openaitest.Server{Before: func(*openaitest.Call) {
		arrived.Done()
		arrived.Wait()
	}}
	began := time.Now()
	result, err := senderTo(t, server).Send(t.Context(), steady(count, gap.Seconds()))
	require.NoError(t, err)
	require.Len(t, server.Calls(), count)
	for _, call := range server.Calls() {
		assert.GreaterOrEqual(t, call.At.Sub(began), time.Duration(len(call.Prompt)-1)*gap)
		assert.Equal(t, 3, call.Output)
	}
	assert.Equal(t, count, result.Sent)
	assert.Zero(t, result.Failed+result.OtherLengths+result.Uncounted)
}

func TestAClosedLoopWaitsForAnswersAndNotForRecordedTimes(t *testing.T) {
	load := steady(12, 3600)
	load.Users, load.Think = 3, 0.02
	load.Requests[1].Arrival, load.Requests[2].Arrival = 0, 0
	var open atomic.Int64
	var joined sync.WaitGroup
	joined.Add(load.Users)
	server := &openaitest.Server{Before: func(call *openaitest.Call) {
		assert.LessOrEqual(t, open.Add(1), int64(load.Users))
		if len(call.Prompt) <= load.Users {
			joined.Done()
		}
		joined.Wait()
		time.Sleep(5 * time.Millisecond)
		open.Add(-1)
	}}
	began := time.Now()
	_, err := senderTo(t, server).Send(t.Context(), load)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(began), 3*20*time.Millisecond)
	var lengths []int
	for _, call := range server.Calls() {
		lengths = append(lengths, len(call.Prompt))
	}
	assert.ElementsMatch(t, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, lengths)
}

func TestWhatWasCachedBeforeTheRecordingIsSentFirstAndNotMeasured(t *testing.T) {
	request := simulate.Request{Prompt: 50, Output: 3, Prefix: []simulate.Segment{{Sequence: 7, End: 48}}}
	load := simulate.Load{Requests: []simulate.Request{request, request}, Warm: []simulate.Segment{{Sequence: 7, End: 32}}}
	server := &openaitest.Server{}
	result, err := senderTo(t, server).Send(t.Context(), load)
	require.NoError(t, err)
	calls := server.Calls()
	require.Len(t, calls, 3)
	assert.Equal(t, calls[1].Prompt[:32], calls[0].Prompt)
	assert.Equal(t, 2, result.Sent)
}

func TestFiguresAreOfTheAnswersWithTheServersLengths(t *testing.T) {
	const ms = time.Millisecond
	answer := func(first, last time.Duration, output int) openai.Answer {
		choice := openai.Choice{First: first, Last: last, Events: output, Finish: "length"}
		return openai.Answer{Choices: []openai.Choice{choice}, Usage: &openai.Usage{Prompt: 8, Output: output}}
	}
	asked := simulate.Request{Prompt: 8, Output: 11}
	var result Result
	result.addAnswer(asked, 1500*ms, answer(100*ms, 200*ms, 11))
	result.addAnswer(asked, 1000*ms, answer(300*ms, 2000*ms, 5))
	figures := result.Figures()
	assert.InDelta(t, 0.2, float64(figures.TTFT.Mean), 1e-9)
	assert.InDelta(t, 0.010, float64(figures.TPOT.P50), 1e-9)
	assert.InDelta(t, 0.425, float64(figures.TPOT.P99), 1e-9)
	assert.InDelta(t, 16.0/2, float64(figures.TokenRate), 1e-9)
	assert.False(t, figures.Preemptions.Known() || figures.CachedShare.Known())
	require.Len(t, result.Warnings(), 1)
	assert.Contains(t, result.Warnings()[0], "1 of 2 answers had other lengths than recorded, such as 8 tokens in and 5 out")
}

func TestAnAnswerInOnePieceHasNoTimePerToken(t *testing.T) {
	var result Result
	whole := openai.Choice{First: time.Second, Last: time.Second, Events: 1, Finish: "length"}
	result.addAnswer(simulate.Request{Prompt: 8, Output: 11}, 0, openai.Answer{Choices: []openai.Choice{whole}})
	assert.False(t, result.Figures().TPOT.Mean.Known())
	require.Len(t, result.Warnings(), 2)
	assert.Contains(t, result.Warnings()[0], "lengths are not checked")
	assert.Contains(t, result.Warnings()[1], "in one piece")
}

func TestAClientThatFallsBehindSaysSo(t *testing.T) {
	load := steady(2, 0)
	load.Requests[0].Arrival = -10 // It was due long before the client got to it.
	result, err := senderTo(t, &openaitest.Server{}).Send(t.Context(), load)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, float64(result.WorstLag), 10.0)
	require.Len(t, result.Warnings(), 1)
	assert.Contains(t, result.Warnings()[0], "this client fell behind")
}

func TestRefusalsAreCountedAndTheReplayGoesOn(t *testing.T) {
	sender := senderTo(t, &openaitest.Server{Before: func(call *openaitest.Call) {
		if len(call.Prompt) < 30 {
			call.Status = http.StatusTooManyRequests
		}
	}})
	result, err := sender.Send(t.Context(), steady(32, 0))
	require.NoError(t, err)
	assert.Len(t, result.Outcomes, 3)
	assert.Contains(t, result.Warnings()[0], "29 of 32 requests failed, and the figures leave them out; the first: HTTP 429")

	_, err = sender.Send(t.Context(), steady(2, 0))
	require.ErrorContains(t, err, "every request failed: HTTP 429")
	_, err = sender.Send(t.Context(), simulate.Load{Requests: []simulate.Request{{Prompt: 1 << 30}}})
	require.ErrorContains(t, err, "the limit is")
}

func TestAReplayEndsAtOnceIfInterruptedOrTheServerIsGone(t *testing.T) {
	load := steady(maxUnanswered+1, 0)
	load.Requests[maxUnanswered].Arrival = 3600
	gone := &openaitest.Server{Before: func(*openaitest.Call) { panic(http.ErrAbortHandler) }}
	_, err := senderTo(t, gone).Send(t.Context(), load)
	require.ErrorContains(t, err, "stopped after 20 of 21 requests: 20 in a row got no answer")

	for _, users := range []int{0, 2} {
		load.Users = users
		ctx, interrupt := context.WithCancel(t.Context())
		_, err = senderTo(t, &openaitest.Server{Before: func(*openaitest.Call) { interrupt() }}).Send(ctx, load)
		require.ErrorIs(t, err, context.Canceled)
	}
}
