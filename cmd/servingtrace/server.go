package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

// apiKeyVariable is not OPENAI_API_KEY, which is often set for another server than this one.
const apiKeyVariable = "SERVINGTRACE_API_KEY"

const minVocabulary = 100

// serverOptions holds the flags of the commands that send load to a server.
type serverOptions struct {
	url, model string
	vocabulary int
	timeout    time.Duration
}

func (o *serverOptions) addFlags(flags *pflag.FlagSet, timeoutUsage string) {
	flags.StringVar(&o.url, "url", "", "the server's `URL`")
	flags.StringVar(&o.model, "model", "", "the model's `name` (default: the first that the server lists)")
	flags.IntVar(&o.vocabulary, "vocabulary", 10000, "prompts are random token ids below this")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, timeoutUsage)
}

// newClient checks the flags. It sends nothing yet.
func (o *serverOptions) newClient() (*openai.Client, error) {
	if o.vocabulary < minVocabulary {
		return nil, fmt.Errorf("--vocabulary must be at least %d", minVocabulary)
	}
	if o.timeout <= 0 {
		return nil, errors.New("--timeout must be positive")
	}
	address, err := webAddress(o.url)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	client := openai.NewClient(address, strings.TrimSpace(os.Getenv(apiKeyVariable)), o.timeout)
	client.Model = o.model
	return client, nil
}

// findModel asks the server for its model, unless --model gave one.
func findModel(ctx context.Context, client *openai.Client) error {
	if client.Model != "" {
		return nil
	}
	if err := client.FindModel(ctx); err != nil {
		return fmt.Errorf("asking for the server's model: %w", withRemedy(err))
	}
	return nil
}

// withRemedy adds the setting that may cure a server's refusal of a short request.
func withRemedy(err error) error {
	refusal, _ := errors.AsType[openai.Refusal](err)
	switch refusal.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (the API key is taken from %s)", err, apiKeyVariable)
	case http.StatusBadRequest, http.StatusOK:
		return fmt.Errorf("%w (if the model has few tokens, lower --vocabulary)", err)
	}
	return err
}
