package sweep

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

type timing struct {
	firstTokens, perToken, total records.Value
	// together is the most prompts that were between their first token and their last at one time.
	together int
}

// stream follows the server-sent events of one call.
type stream struct {
	promptTokens, outputTokens int
	began                      time.Time
	choices                    []choice
	usage                      *usage
	id                         string
}

type choice struct {
	// first and last count from the call's start.
	first, last time.Duration
	events      int
	finish      string
}

type usage struct {
	Prompt  int `json:"prompt_tokens"`
	Output  int `json:"completion_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func newStream(batch, promptTokens, outputTokens int) *stream {
	return &stream{promptTokens: promptTokens, outputTokens: outputTokens, choices: make([]choice, batch)}
}

func (s *stream) read(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if data = bytes.TrimSpace(data); !isEvent || string(data) == "[DONE]" {
			continue
		}
		if err := s.add(data); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return s.check()
}

func (s *stream) add(data []byte) error {
	at := time.Since(s.began)
	var event struct {
		ID      string
		Choices []struct {
			Index  int
			Finish string `json:"finish_reason"`
		}
		Usage *usage
		Error any
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return fmt.Errorf("the answer is not a stream of completions: %w", err)
	}
	if event.Error != nil {
		return errors.New(errorMessage(data))
	}
	s.id = cmp.Or(s.id, event.ID)
	if event.Usage != nil {
		s.usage = event.Usage
	}
	for _, piece := range event.Choices {
		if piece.Index < 0 || piece.Index >= len(s.choices) {
			return fmt.Errorf("the answer has choice %d, for %d prompts", piece.Index, len(s.choices))
		}
		c := &s.choices[piece.Index]
		if c.events == 0 {
			c.first = at
		}
		c.events++
		c.last = at
		if piece.Finish != "" {
			c.finish = piece.Finish
		}
	}
	return nil
}

// check refuses an answer to other work than the cell's: its times would mislead.
func (s *stream) check() error {
	for i, c := range s.choices {
		switch c.finish {
		case "length":
		case "":
			return fmt.Errorf("the answer ended before prompt %d was finished", i+1)
		default:
			return fmt.Errorf("prompt %d ended early, with finish_reason %q", i+1, c.finish)
		}
	}
	batch := len(s.choices)
	switch {
	case s.usage == nil:
	case s.usage.Prompt != batch*s.promptTokens || s.usage.Output != batch*s.outputTokens:
		return fmt.Errorf("the server counted %d prompt and %d output tokens, not %d and %d",
			s.usage.Prompt, s.usage.Output, batch*s.promptTokens, batch*s.outputTokens)
	case s.usage.Details.Cached > 0:
		return fmt.Errorf("%d prompt tokens came from the prefix cache: raise --vocabulary", s.usage.Details.Cached)
	}
	return nil
}

// timingOf takes the time per token from the prompt that was prefilled last, since the others' includes its prefill.
func timingOf(choices []choice, outputTokens int) timing {
	latest := choices[0]
	var total time.Duration
	for _, c := range choices {
		total = max(total, c.last)
		if c.first > latest.first {
			latest = c
		}
	}
	t := timing{
		firstTokens: records.Milliseconds(int64(latest.first)),
		perToken:    records.Unknown,
		total:       records.Milliseconds(int64(total)),
		together:    mostTogether(choices),
	}
	if latest.events > 1 && outputTokens > 1 {
		t.perToken = records.Milliseconds(int64(latest.last-latest.first)) / records.Value(outputTokens-1)
	}
	return t
}

func mostTogether(choices []choice) (most int) {
	var firsts, lasts []time.Duration
	for _, c := range choices {
		firsts, lasts = append(firsts, c.first), append(lasts, c.last)
	}
	slices.Sort(firsts)
	slices.Sort(lasts)
	for begun, first := range firsts {
		ended, _ := slices.BinarySearch(lasts, first)
		most = max(most, begun+1-ended)
	}
	return most
}
