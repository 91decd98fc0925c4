package openai

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sendTo(t *testing.T, handler http.HandlerFunc) (Answer, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	client := NewClient(address, "secret", time.Minute)
	defer client.Close()
	return client.Send(t.Context(), client.Single([]int{1, 2, 3}, 2), time.Now().Add(-time.Hour))
}

func TestAnAnswerHasItsTimesAndTheServersCounts(t *testing.T) {
	answer, err := sendTo(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/v1/completions", r.URL.Path)
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `data: {"id": "a", "choices": [{}]}`+"\n\n"+
			`data: {"choices": [{"finish_reason": "length"}]}`+"\n\n"+
			`data: {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}`)
	})
	require.NoError(t, err)
	assert.Equal(t, "a", answer.ID)
	assert.Equal(t, &Usage{Prompt: 3, Output: 2}, answer.Usage)
	require.Len(t, answer.Choices, 1)
	assert.Equal(t, 2, answer.Choices[0].Events)
	assert.GreaterOrEqual(t, answer.Choices[0].First, time.Hour)
}

func TestAnAnswerThatTheServerGaveUpOnIsAFailure(t *testing.T) {
	for _, reason := range []string{"abort", "error"} {
		_, err := sendTo(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `data: {"choices": [{"finish_reason": "`+reason+`"}]}`)
		})
		assert.ErrorContains(t, err, reason)
	}
}

func TestTheKeyGoesNowhereElseAndIsNeverShown(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the redirect was followed")
	}))
	defer other.Close()
	_, err := sendTo(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", other.URL)
		http.Error(w, r.Header.Get("Authorization"), http.StatusTemporaryRedirect)
	})
	assert.Equal(t, Refusal{http.StatusTemporaryRedirect, "HTTP 307 Temporary Redirect: Bearer [API key]"}, err)
}
