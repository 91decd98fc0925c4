package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai/openaitest"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// replayTo replays a recording a thousand times as fast, and returns the calls after the warm-up.
func replayTo(t *testing.T, server *openaitest.Server, args ...string) (result, []openaitest.Call) {
	t.Helper()
	server.Start(t)
	common := []string{"replay", testkit.Prof(t, "recorder-chunked"), "--url", server.URL, "--open-loop", "--load", "1000"}
	got := servingtrace(t, append(common, args...)...)
	calls := server.Calls()
	return got, calls[min(len(calls), 1):]
}

func promptsOf(calls []openaitest.Call) (prompts []string) {
	for _, call := range calls {
		prompts = append(prompts, fmt.Sprint(call.Prompt))
	}
	return prompts
}

func TestAReplaySendsTheRecordedLengths(t *testing.T) {
	t.Setenv(apiKeyVariable, "secret")
	got, calls := replayTo(t, &openaitest.Server{})
	got.requireSuccess(t)
	assert.Regexp(t, `recorded +measured +difference\ntime to first token, mean +[\d.]+ m?s +[\d.]+ m?s +[-+]`, got.stdout)

	var input input
	recording, err := input.collect(t.Context(), []string{testkit.Prof(t, "recorder-chunked")}, newConsole(t.Output()), nil)
	require.NoError(t, err)
	var recorded, sent [][2]int
	for _, r := range recording.Requests {
		recorded = append(recorded, [2]int{int(r.InputTokens()), int(r.OutputTokens())})
	}
	for _, call := range calls {
		sent = append(sent, [2]int{len(call.Prompt), call.Output})
		assert.Equal(t, "tiny", call.Model)
		assert.Equal(t, "Bearer secret", call.Authorization)
	}
	assert.ElementsMatch(t, recorded, sent)
}

func TestAReplayHasNewTokensUnlessGivenTheSeedOfAnother(t *testing.T) {
	got, first := replayTo(t, &openaitest.Server{}, "--json")
	var shown struct {
		Seed     uint32
		Measured struct{ TTFT struct{ Mean float64 } }
	}
	require.NoError(t, json.Unmarshal([]byte(got.requireSuccess(t).stdout), &shown))
	assert.Positive(t, shown.Measured.TTFT.Mean)

	_, same := replayTo(t, &openaitest.Server{}, "--seed", fmt.Sprint(shown.Seed))
	assert.ElementsMatch(t, promptsOf(first), promptsOf(same))
	_, other := replayTo(t, &openaitest.Server{})
	assert.NotContains(t, promptsOf(first), promptsOf(other)[0])
}

func TestAReplayThatCannotWorkSaysWhyAndSendsNoLoad(t *testing.T) {
	for message, args := range map[string][]string{
		"--url: expected a URL":          {"--url", ""},
		"--load must be above 0":         {"--load", "0"},
		"the load must be a factor":      {"--load", "NaN"},
		"--vocabulary must be at least":  {"--vocabulary", "5"},
		"HTTP 401 Unauthorized: refused": nil,
		apiKeyVariable:                   nil,
	} {
		refusing := &openaitest.Server{Before: func(call *openaitest.Call) { call.Status = http.StatusUnauthorized }}
		got, calls := replayTo(t, refusing, args...)
		got.requireFailure(t, message)
		assert.Empty(t, calls, message)
	}
}

func TestAReplayWithFailedRequestsGivesItsFiguresAndFails(t *testing.T) {
	var calls atomic.Int64
	got, _ := replayTo(t, &openaitest.Server{Before: func(call *openaitest.Call) {
		if calls.Add(1) == 3 {
			call.Status = http.StatusServiceUnavailable
		}
	}})
	got.requireFailure(t, "1 request failed")
	assert.Contains(t, got.stderr, "the first: HTTP 503")
	assert.Contains(t, got.stdout, "output tokens a second")
}
