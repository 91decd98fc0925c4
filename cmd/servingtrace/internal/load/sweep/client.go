package sweep

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxBody    = 1 << 20
	maxMessage = 300
	// maxConnections stay open from the warm-up, for a server that needs a call for each prompt.
	maxConnections = 4096
)

// Client talks to one server. It uses no proxy and follows no redirect.
type Client struct {
	// Model is the name to ask for.
	Model string
	base  *url.URL
	key   string
	http  *http.Client
	form  form
	// ids holds the ids of the server's answers.
	ids map[string]bool
}

// form is how a batch is sent.
type form int

const (
	untried form = iota
	// oneCall has a list of prompts, so that they arrive together.
	oneCall
	// callEach is for MindIE, which takes only one prompt in a call.
	callEach
)

// refusal is an answer with another status than 200.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// NewClient takes the server's address, with or without /v1. The key may be empty.
func NewClient(server *url.URL, key string, timeout time.Duration) *Client {
	base := *server
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/completions"), "/v1") + "/v1"
	return &Client{base: &base, key: key, ids: map[string]bool{}, http: &http.Client{
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: maxConnections},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
}

// Close drops the open connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// FindModel sets Model to the first one that the server lists.
func (c *Client) FindModel(ctx context.Context) error {
	return c.call(ctx, http.MethodGet, "models", nil, func(body io.Reader) error {
		var list struct{ Data []struct{ ID string } }
		if err := json.NewDecoder(io.LimitReader(body, maxBody)).Decode(&list); err != nil || len(list.Data) == 0 {
			return errors.New("the server lists no model")
		}
		c.Model = list.Data[0].ID
		return nil
	})
}

// Answered reports whether the server answered one of this client's calls under an id.
func (c *Client) Answered(id string) bool { return c.ids[id] }

// complete runs one pass. The first form of call that works is kept.
func (c *Client) complete(ctx context.Context, prompts [][]int, outputTokens int) (timing, error) {
	tried := cmp.Or(c.form, oneCall)
	streams, err := c.send(ctx, tried, prompts, outputTokens)
	if refused, ok := errors.AsType[refusal](err); ok && c.form == untried && mayBeAboutForm(refused.status) {
		tried = callEach
		streams, err = c.send(ctx, tried, prompts, outputTokens)
	}
	if err != nil {
		return timing{}, err
	}
	c.form = tried
	var choices []choice
	for _, s := range streams {
		choices = append(choices, s.choices...)
	}
	return timingOf(choices, outputTokens), nil
}

func mayBeAboutForm(status int) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusFailedDependency, http.StatusInternalServerError,
	}, status)
}

// send makes a pass's calls at the same time, and waits for all of them.
func (c *Client) send(ctx context.Context, f form, prompts [][]int, outputTokens int) ([]*stream, error) {
	promptFields := []any{prompts}
	if f == callEach {
		promptFields = nil
		for _, prompt := range prompts {
			promptFields = append(promptFields, prompt)
		}
	}
	requests := make([][]byte, len(promptFields))
	for i, prompt := range promptFields {
		var err error
		requests[i], err = json.Marshal(map[string]any{
			"model": c.Model, "prompt": prompt, "max_tokens": outputTokens, "ignore_eos": true, "temperature": 0,
			"stream": true, "stream_options": map[string]bool{"include_usage": true},
		})
		if err != nil {
			return nil, err
		}
	}

	streams, errs := make([]*stream, len(requests)), make([]error, len(requests))
	began := time.Now()
	var calls sync.WaitGroup
	for i, request := range requests {
		streams[i] = newStream(len(prompts)/len(requests), len(prompts[0]), outputTokens)
		streams[i].began = began
		calls.Go(func() { errs[i] = c.call(ctx, http.MethodPost, "completions", request, streams[i].read) })
	}
	calls.Wait()
	for _, s := range streams {
		if s.id != "" {
			c.ids[s.id] = true
		}
	}
	return streams, cmp.Or(errs...)
}

// call's errors are short, and never hold the key, even if the server echoes it.
func (c *Client) call(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	err := c.exchange(ctx, method, path, body, read)
	if err == nil {
		return nil
	}
	message := strings.Join(strings.Fields(c.Redact(err.Error())), " ")
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	message = strings.ToValidUTF8(message, "")
	if refused, ok := errors.AsType[refusal](err); ok {
		return refusal{refused.status, message}
	}
	return errors.New(message)
}

// Redact takes the API key out of a text that came from the server.
func (c *Client) Redact(text string) string {
	if c.key == "" {
		return text
	}
	return strings.ReplaceAll(text, c.key, "[API key]")
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxBody)) // The status says enough without it.
		message := fmt.Sprintf("HTTP %s: %s", response.Status, errorMessage(text))
		return refusal{response.StatusCode, strings.TrimSuffix(message, ": ")}
	}
	return read(response.Body)
}

// errorMessage finds the message in OpenAI's layout of an error, or in older vLLM's.
func errorMessage(body []byte) string {
	var layout struct {
		Message string
		Error   struct{ Message string }
	}
	if json.Unmarshal(body, &layout) == nil && layout.Error.Message+layout.Message != "" {
		return layout.Error.Message + layout.Message
	}
	return string(body)
}
