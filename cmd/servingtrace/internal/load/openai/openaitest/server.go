// Package openaitest is an OpenAI-compatible server for tests, which takes one prompt in a call.
package openaitest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

// Call is a call for a completion.
type Call struct {
	Model  string `json:"model"`
	Prompt []int  `json:"prompt"`
	Output int    `json:"max_tokens"`

	At            time.Time `json:"-"`
	Authorization string    `json:"-"`
	// Status, unless it is 0, is answered in place of the tokens.
	Status int `json:"-"`
}

// Server streams as many tokens as a call asks for, at once. Its model is called tiny.
type Server struct {
	// Before, unless it is nil, may delay a call's answer, or change it by changing the call.
	Before func(*Call)
	// URL is set by Start.
	URL string

	mutex sync.Mutex
	calls []Call
}

// Start serves on loopback until the test ends, and returns a client.
func (s *Server) Start(t *testing.T) *openai.Client {
	t.Helper()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	client := openai.NewClient(address, "", time.Minute)
	t.Cleanup(client.Close)
	return client
}

// Calls returns the calls so far, in the order in which they came.
func (s *Server) Calls() []Call {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v1/models" {
		_, _ = fmt.Fprint(w, `{"data": [{"id": "tiny"}]}`)
		return
	}
	call := Call{At: time.Now(), Authorization: r.Header.Get("Authorization")}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mutex.Lock()
	s.calls = append(s.calls, call)
	s.mutex.Unlock()
	if s.Before != nil {
		s.Before(&call)
	}
	if call.Status != 0 {
		http.Error(w, `{"error": {"message": "refused"}}`, call.Status)
		return
	}
	event := func(data string) string { return "data: " + data + "\n\n" }
	_, _ = fmt.Fprint(w,
		strings.Repeat(event(`{"choices": [{"index": 0}]}`), call.Output-1),
		event(`{"choices": [{"index": 0, "finish_reason": "length"}]}`),
		event(fmt.Sprintf(`{"usage": {"prompt_tokens": %d, "completion_tokens": %d}}`, len(call.Prompt), call.Output)),
		event("[DONE]"))
}
