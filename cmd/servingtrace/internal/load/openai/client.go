// Package openai is a client for the completions of an OpenAI-compatible server, which times their tokens.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxBody    = 1 << 20
	maxMessage = 300
	// maxConnections stay open between calls.
	maxConnections = 4096
	// maxIdle is shorter than uvicorn's 5 s, so that no call meets a connection that the server is closing.
	maxIdle = 4 * time.Second
)

// Client talks to one server. It uses no proxy and follows no redirect.
type Client struct {
	// Model is the name to ask for.
	Model string
	base  *url.URL
	key   string
	http  *http.Client
}

// Refusal is an answer with another status than 200, or with an error in its stream.
type Refusal struct {
	Status int
	text   string
}

func (r Refusal) Error() string { return r.text }

// NewClient takes the server's address, with or without /v1. The key may be empty.
func NewClient(server *url.URL, key string, timeout time.Duration) *Client {
	base := *server
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/completions"), "/v1") + "/v1"
	return &Client{base: &base, key: key, http: &http.Client{
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: maxIdle},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
}

// Address returns the server's host and port.
func (c *Client) Address() string {
	return net.JoinHostPort(c.base.Hostname(), cmp.Or(c.base.Port(), c.base.Scheme))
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

// Call is a call to /v1/completions that is ready to be sent.
type Call struct {
	body    []byte
	prompts int
}

// Single prepares a call with one prompt of token ids. Every server takes this form.
func (c *Client) Single(prompt []int, outputTokens int) Call {
	return Call{body: c.encode(prompt, outputTokens), prompts: 1}
}

// Batch prepares a call with a list of prompts, so that they arrive together.
func (c *Client) Batch(prompts [][]int, outputTokens int) Call {
	return Call{body: c.encode(prompts, outputTokens), prompts: len(prompts)}
}

func (c *Client) encode(prompt any, outputTokens int) []byte {
	body, _ := json.Marshal(map[string]any{ // Strings and whole numbers cannot fail.
		"model": c.Model, "prompt": prompt, "max_tokens": outputTokens, "ignore_eos": true, "temperature": 0,
		"stream": true, "stream_options": map[string]bool{"include_usage": true},
	})
	return body
}

// Send makes a call and follows its answer, whose times count from began. Calls may run at the same time.
// With an error, the answer holds what came before it.
func (c *Client) Send(ctx context.Context, call Call, began time.Time) (Answer, error) {
	answer := Answer{Choices: make([]Choice, call.prompts)}
	err := c.call(ctx, http.MethodPost, "completions", call.body, func(body io.Reader) error {
		return answer.read(body, began)
	})
	return answer, err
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
	if refused, ok := errors.AsType[Refusal](err); ok {
		return Refusal{refused.Status, message}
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
		return Refusal{response.StatusCode, strings.TrimSuffix(message, ": ")}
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
