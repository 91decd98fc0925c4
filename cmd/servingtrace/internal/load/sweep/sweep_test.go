package sweep

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

const finished = `data: {"choices":[{"index":0,"finish_reason":"length"}]}` + "\n"

func clientOf(t *testing.T, key string, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	client := NewClient(openai.NewClient(address, key, time.Minute))
	t.Cleanup(client.Close)
	return client
}

func TestAnAnswerToOtherWorkIsRefused(t *testing.T) {
	passWith := func(body string) error {
		client := clientOf(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		_, err := client.complete(t.Context(), [][]int{make([]int, 8)}, 2)
		return err
	}
	require.NoError(t, passWith(finished+"data: [DONE]\n"))
	usageOf := func(fields string) string { return finished + `data: {"usage":{"completion_tokens":2,` + fields + `}}` }
	for body, want := range map[string]string{
		"": "ended before prompt 1",
		`data: {"choices":[{"finish_reason":"stop"}]}`:                           "ended early",
		`data: {"choices":[{"index":1}]}`:                                        "choice 1, for 1 prompts",
		`data: {"error":{"message":"too long"}}`:                                 "too long",
		usageOf(`"prompt_tokens":9`):                                             "counted 9 prompt",
		usageOf(`"prompt_tokens":8,"prompt_tokens_details":{"cached_tokens":4}`): "prefix cache",
	} {
		assert.ErrorContains(t, passWith(body), want)
	}
}

func TestTimePerTokenIsOfThePromptThatWasPrefilledLast(t *testing.T) {
	const ms = time.Millisecond
	choices := []openai.Choice{{First: 10 * ms, Last: 80 * ms, Events: 5}, {First: 50 * ms, Last: 90 * ms, Events: 5}}
	assert.Equal(t, timing{firstTokens: 50, perToken: 10, total: 90, together: 2}, timingOf(choices, 5))
}

func TestACellIsMeasuredFailedOrSkippedAndTheSweepGoesOn(t *testing.T) {
	var calls atomic.Int64
	client := clientOf(t, "secret", func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			http.Error(w, "bad key "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, finished)
	})
	grid := Grid{
		Batches: []int{1}, Prompts: []int{4, 8, 100}, OutputTokens: 2,
		Warmups: 1, Repeats: 2, TokenBudget: 100, Vocabulary: 100,
	}
	results, err := grid.Run(t.Context(), client, func(Result) {})
	require.NoError(t, err)
	require.Len(t, results, 3)
	for i, want := range []string{Failed, Measured, Skipped} {
		assert.Equal(t, want, results[i].Status)
	}
	assert.Equal(t, "HTTP 401 Unauthorized: bad key Bearer [API key]", results[0].Reason)
	assert.EqualValues(t, 1+3, calls.Load())
}

func TestPromptsShareNoFirstTokenWhileIDsLast(t *testing.T) {
	firstTokens := map[int]bool{}
	for _, prompt := range newPrompts(100).next(heatmap.GridPoint{Batch: 90, Prompt: 4}) {
		require.Len(t, prompt, 4)
		assert.GreaterOrEqual(t, slices.Min(prompt), 10)
		assert.Less(t, slices.Max(prompt), 100)
		firstTokens[prompt[0]] = true
	}
	assert.Len(t, firstTokens, 90)
}
