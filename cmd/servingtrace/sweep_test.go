package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// fakeServer answers completions as vLLM does, and refuses prompts of over 100 tokens.
type fakeServer struct {
	*httptest.Server
	mutex sync.Mutex
	calls [][][]int
}

func startFakeServer(t *testing.T) *fakeServer {
	t.Helper()
	s, mux := &fakeServer{}, http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, `{"data": [{"id": "tiny"}]}`) })
	mux.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Model  string
			Prompt [][]int
			Tokens int `json:"max_tokens"`
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&call))
		assert.Equal(t, "tiny", call.Model)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.calls = append(s.calls, call.Prompt)
		if len(call.Prompt[0]) > 100 {
			http.Error(w, `{"error": {"message": "too long"}}`, http.StatusBadRequest)
			return
		}
		for i := range call.Prompt {
			_, _ = fmt.Fprintf(w, "data: {\"choices\": [{\"index\": %d}]}\n\ndata: {\"choices\": [{\"index\": %[1]d, \"finish_reason\": \"length\"}]}\n\n", i)
		}
		_, _ = fmt.Fprintf(w, "data: {\"usage\": {\"prompt_tokens\": %d, \"completion_tokens\": %d}}\n\ndata: [DONE]\n\n",
			len(call.Prompt)*len(call.Prompt[0]), len(call.Prompt)*call.Tokens)
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func sweepOneCell(t *testing.T, handler http.HandlerFunc, args ...string) result {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	return servingtrace(t, append([]string{"sweep", "--url", server.URL, "--model", "m", "--batch", "1", "--prompt", "8"}, args...)...)
}

func TestASweepSendsItsGridWithDistinctPrompts(t *testing.T) {
	server := startFakeServer(t)
	got := servingtrace(t, "sweep", "--url", server.URL+"/v1/", "--batch", "4,1,4", "--prompt", "16,64", "--repeat", "2", "--token-budget", "300").requireSuccess(t)
	assert.Regexp(t, `4/4 +4 +64 +– +– +–  skipped: 384 tokens are over the budget of 300`, got.stdout)

	var shapes []string
	openings := map[int]bool{}
	for _, call := range server.calls {
		shapes = append(shapes, fmt.Sprint(len(call), "x", len(call[0])))
		for _, prompt := range call {
			assert.False(t, openings[prompt[0]], "two prompts share a prefix")
			openings[prompt[0]] = true
		}
	}
	assert.Equal(t, "1x16 1x16 1x16 1x64 1x64 1x64 4x16 4x16 4x16", strings.Join(shapes, " "))
}

func TestASweepEndsWithAReportThatShowsWhatFailed(t *testing.T) {
	v := testkit.NewVLLM()
	var at float64
	for _, slow := range []float64{500, 20, 40, 30} {
		at = serveWave(v, at, 1, slow)
	}
	out := t.TempDir()
	args := []string{
		"sweep", "--url", startFakeServer(t).URL, "--batch", "1", "--prompt", "32,64,128",
		"--recording", testkit.Write(t, v.Processes()...), "--out", out, "--settle", "0",
	}
	untilSoon := time.Until(time.Unix(0, testkit.Epoch)).Abs() + time.Minute
	servingtrace(t, args...).requireFailure(t, "ends before the sweep began")
	assert.Empty(t, namesIn(t, out))

	got := servingtrace(t, append(args, "--clock-offset", "pod="+untilSoon.String())...).requireFailure(t, "1 cell failed")
	assert.Contains(t, got.stdout, "failed: HTTP 400 Bad Request: too long")
	assert.Contains(t, got.stderr, "does not show 1 cell")
	cells := reportFolder(out).summary(t).HeatMaps[0].Cells
	require.Len(t, cells, 3)
	assert.Equal(t, heatmap.NotFound, cells[0].NoData.Status)
	assert.EqualValues(t, 30, cells[1].Values[heatmap.Latency])
	assert.Equal(t, &heatmap.NoData{Status: "failed", Reason: "HTTP 400 Bad Request: too long"}, cells[2].NoData)
}

func TestAnAnswerToOtherWorkFailsTheCell(t *testing.T) {
	const finished = `data: {"choices": [{"finish_reason": "length"}]}` + "\n"
	for message, answer := range map[string]string{
		"ended before prompt 1":  `data: {"choices": [{"index": 0}]}`,
		`finish_reason "stop"`:   `data: {"choices": [{"finish_reason": "stop"}]}`,
		"has choice 7":           `data: {"choices": [{"index": 7}]}`,
		"engine died":            `data: {"error": {"message": "engine died"}}`,
		"not a stream":           `data: <html>`,
		"counted 9 prompt":       finished + `data: {"usage": {"prompt_tokens": 9, "completion_tokens": 32}}`,
		"from the prefix cache:": finished + `data: {"usage": {"prompt_tokens": 8, "completion_tokens": 32, "prompt_tokens_details": {"cached_tokens": 4}}}`,
	} {
		got := sweepOneCell(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, answer) })
		assert.Contains(t, got.requireFailure(t, "no cell was measured").stdout, message)
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	got := sweepOneCell(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, json.NewDecoder(r.Body).Decode(new(any)))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, "--timeout", "50ms")
	assert.Regexp(t, "failed: .*(Timeout|deadline)", got.stdout)
}

func TestTheKeyGoesToTheServerAloneAndIsNeverPrinted(t *testing.T) {
	t.Setenv(apiKeyVariable, "sk-secret")
	echoed := sweepOneCell(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "\x1b[2Jwrong key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	assert.Contains(t, echoed.stdout, "wrong key: Bearer [API key]")
	assert.NotContains(t, echoed.stdout+echoed.stderr, "sk-secret")
	assert.NotContains(t, echoed.stdout, "\x1b")

	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	redirected := sweepOneCell(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	assert.Contains(t, redirected.stdout, "failed: HTTP 307")
	assert.False(t, reached.Load())
}

func TestASweepChecksItsFlagsBeforeItSends(t *testing.T) {
	server := startFakeServer(t)
	for message, args := range map[string][]string{
		"--batch must be at least 1": {"--batch", "0,1"},
		"--out needs --recording":    {"--out", t.TempDir()},
		"--out is needed":            {"--recording", t.TempDir()},
		"--recording: ":              {"--recording", t.TempDir() + "/missing", "--out", t.TempDir()},
		"--url: ":                    {"--url", ""},
	} {
		servingtrace(t, append([]string{"sweep", "--url", server.URL}, args...)...).requireFailure(t, message)
	}
	assert.Empty(t, server.calls)
}
