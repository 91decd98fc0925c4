package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Answer is what came in the server-sent events of one call.
type Answer struct {
	ID string
	// Choices has an entry for each prompt.
	Choices []Choice
	// Usage is nil if the server did not count.
	Usage *Usage
}

// Choice is the output for one prompt.
type Choice struct {
	// First and Last are the times of its first and last event.
	First, Last time.Duration
	Events      int
	// Finish is its finish_reason.
	Finish string
}

// Usage is the server's count of a call's tokens.
type Usage struct {
	Prompt  int `json:"prompt_tokens"`
	Output  int `json:"completion_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// read fails if the stream ends before every prompt has.
func (a *Answer) read(body io.Reader, began time.Time) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if data = bytes.TrimSpace(data); !isEvent || string(data) == "[DONE]" {
			continue
		}
		if err := a.add(data, time.Since(began)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	for i, c := range a.Choices {
		switch c.Finish {
		case "":
			return fmt.Errorf("the answer ended before prompt %d was finished", i+1)
		case "abort", "error":
			return fmt.Errorf("the server gave up on prompt %d, with finish_reason %q", i+1, c.Finish)
		}
	}
	return nil
}

func (a *Answer) add(data []byte, at time.Duration) error {
	var event struct {
		ID      string
		Choices []struct {
			Index  int
			Finish string `json:"finish_reason"`
		}
		Usage *Usage
		Error any
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return fmt.Errorf("the answer is not a stream of completions: %w", err)
	}
	if event.Error != nil {
		return Refusal{http.StatusOK, errorMessage(data)}
	}
	a.ID = cmp.Or(a.ID, event.ID)
	if event.Usage != nil {
		a.Usage = event.Usage
	}
	for _, piece := range event.Choices {
		if piece.Index < 0 || piece.Index >= len(a.Choices) {
			return fmt.Errorf("the answer has choice %d, for %d prompts", piece.Index, len(a.Choices))
		}
		c := &a.Choices[piece.Index]
		if c.Events == 0 {
			c.First = at
		}
		c.Events++
		c.Last = at
		if piece.Finish != "" {
			c.Finish = piece.Finish
		}
	}
	return nil
}
