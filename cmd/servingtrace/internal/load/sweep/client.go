package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

// Client sends a sweep's passes.
type Client struct {
	*openai.Client
	form form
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

// NewClient returns a client that has yet to learn which form of call the server takes.
func NewClient(server *openai.Client) *Client { return &Client{Client: server, ids: map[string]bool{}} }

// Answered reports whether the server answered one of this client's calls under an id.
func (c *Client) Answered(id string) bool { return c.ids[id] }

// complete runs one pass. The first form of call that works is kept.
func (c *Client) complete(ctx context.Context, prompts [][]int, outputTokens int) (timing, error) {
	tried := cmp.Or(c.form, oneCall)
	answers, err := c.send(ctx, tried, prompts, outputTokens)
	if refused, ok := errors.AsType[openai.Refusal](err); ok && c.form == untried && mayBeAboutForm(refused.Status) {
		tried = callEach
		answers, err = c.send(ctx, tried, prompts, outputTokens)
	}
	if err != nil {
		return timing{}, err
	}
	c.form = tried
	var choices []openai.Choice
	for _, answer := range answers {
		choices = append(choices, answer.Choices...)
	}
	return timingOf(choices, outputTokens), nil
}

func mayBeAboutForm(status int) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusFailedDependency, http.StatusInternalServerError,
	}, status)
}

// send makes a pass's calls at the same time, and waits for all of them.
func (c *Client) send(ctx context.Context, f form, prompts [][]int, outputTokens int) ([]openai.Answer, error) {
	var calls []openai.Call
	if f == oneCall {
		calls = append(calls, c.Batch(prompts, outputTokens))
	} else {
		for _, prompt := range prompts {
			calls = append(calls, c.Single(prompt, outputTokens))
		}
	}

	answers, errs := make([]openai.Answer, len(calls)), make([]error, len(calls))
	began := time.Now()
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { answers[i], errs[i] = c.Send(ctx, call, began) })
	}
	running.Wait()
	for i, answer := range answers {
		if answer.ID != "" {
			c.ids[answer.ID] = true
		}
		if errs[i] == nil {
			errs[i] = c.check(answer, len(prompts[0]), outputTokens)
		}
	}
	return answers, cmp.Or(errs...)
}

// check refuses an answer to other work than the cell's: its times would mislead.
func (c *Client) check(answer openai.Answer, promptTokens, outputTokens int) error {
	for i, choice := range answer.Choices {
		if choice.Finish != "length" {
			return fmt.Errorf("prompt %d ended early, with finish_reason %.40q", i+1, c.Redact(choice.Finish))
		}
	}
	batch, usage := len(answer.Choices), answer.Usage
	switch {
	case usage == nil:
	case usage.Prompt != batch*promptTokens || usage.Output != batch*outputTokens:
		return fmt.Errorf("the server counted %d prompt and %d output tokens, not %d and %d",
			usage.Prompt, usage.Output, batch*promptTokens, batch*outputTokens)
	case usage.Details.Cached > 0:
		return fmt.Errorf("%d prompt tokens came from the prefix cache: raise --vocabulary", usage.Details.Cached)
	}
	return nil
}
