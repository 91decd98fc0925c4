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

// onePromptACall answers as MindIE does, which takes no list of prompts. It runs limit prompts together.
func onePromptACall(limit int) http.HandlerFunc {
	var mutex sync.Mutex
	var waiting []chan struct{}
	running := make(chan struct{}, limit)
	return func(w http.ResponseWriter, r *http.Request) {
		var call struct{ Prompt []int }
		if json.NewDecoder(r.Body).Decode(&call) != nil {
			http.Error(w, `{"error": "All elements of the prompt array must be integers."}`, http.StatusUnprocessableEntity)
			return
		}
		running <- struct{}{}
		_, _ = fmt.Fprint(w, `data: {"choices": [{"index": 0, "finish_reason": null}]}`+"\n\n")
		w.(http.Flusher).Flush()

		full := make(chan struct{})
		mutex.Lock()
		if waiting = append(waiting, full); len(waiting) == limit {
			for _, member := range waiting {
				close(member)
			}
			waiting = nil
		}
		mutex.Unlock()
		<-full
		time.Sleep(200 * time.Millisecond)
		_, _ = fmt.Fprintf(w, `data: {"usage": {"prompt_tokens": %d, "completion_tokens": 32}, `+
			`"choices": [{"index": 0, "finish_reason": "length"}]}`+"\n\n", len(call.Prompt))
		w.(http.Flusher).Flush()
		time.Sleep(200 * time.Millisecond)
		<-running
	}
}

func TestASweepFallsBackToACallForEachPromptAndFindsTheLimit(t *testing.T) {
	server := httptest.NewServer(onePromptACall(2))
	defer server.Close()
	got := servingtrace(t, "sweep", "--url", server.URL, "--model", "m", "--batch", "2,4", "--prompt", "8",
		"--warmup", "0", "--repeat", "1").requireSuccess(t)
	assert.Regexp(t, `1/2 +2 +8( +[\d.,]+){3}  ok\n`, got.stdout)
	assert.Regexp(t, `2/2 +4 +8 +\S+ +– +\S+  ok: only 2 of 4 prompts ran at once: the batch is over the server's limit`, got.stdout)
}

func TestASweepReportsOnlyItsOwnTraffic(t *testing.T) {
	v := testkit.NewVLLM()
	var at float64
	var ids []string
	// The first, third and last waves are someone else's, of the same shape.
	for i, slow := range []float64{500, 20, 20, 20, 700} {
		if i%2 == 1 {
			ids = append(ids, fmt.Sprintf("r%.0f.0", at))
		}
		at = serveWave(v, at, 1, slow)
	}
	var calls atomic.Int64
	out := t.TempDir()
	got := sweepOneCell(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `data: {"id": %q, "choices": [{"finish_reason": "length"}]}`, ids[calls.Add(1)-1])
	}, "--prompt", "64", "--warmup", "0", "--repeat", "1", "--settle", "0",
		"--recording", testkit.Write(t, v.Processes()...), "--out", out).requireSuccess(t)

	assert.Contains(t, got.stdout, "requests  2: 2 completed\nsteps     12\n")
	assert.Contains(t, got.stderr, "1 request of other clients ran during the sweep")
	assert.EqualValues(t, 20, reportFolder(out).summary(t).HeatMaps[0].Cells[1].Values[heatmap.Latency])
	assert.Equal(t, 3, strings.Count(reportFolder(out).text(t, "request.csv"), "\n"))
}
