package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxBody    = 1 << 20
	maxMessage = 300
)

// Client talks to one server. It uses no proxy and follows no redirect.
type Client struct {
	// Model is the name to ask for.
	Model string
	base  *url.URL
	key   string
	http  *http.Client
}

// NewClient takes the server's address, with or without /v1. The key may be empty.
func NewClient(server *url.URL, key string, timeout time.Duration) *Client {
	base := *server
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/completions"), "/v1") + "/v1"
	return &Client{base: &base, key: key, http: &http.Client{
		Transport:     &http.Transport{DisableCompression: true},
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

// complete sends the batch in one call, so that its prompts arrive together.
func (c *Client) complete(ctx context.Context, prompts [][]int, outputTokens int) (t timing, err error) {
	request, err := json.Marshal(map[string]any{
		"model": c.Model, "prompt": prompts, "max_tokens": outputTokens, "ignore_eos": true, "temperature": 0,
		"stream": true, "stream_options": map[string]bool{"include_usage": true},
	})
	if err != nil {
		return t, err
	}
	s := newStream(len(prompts), len(prompts[0]), outputTokens)
	if err := c.call(ctx, http.MethodPost, "completions", request, s.read); err != nil {
		return t, err
	}
	return s.timing(), nil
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
	return errors.New(strings.ToValidUTF8(message, ""))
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
		return errors.New(strings.TrimSuffix(fmt.Sprintf("HTTP %s: %s", response.Status, errorMessage(text)), ": "))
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
