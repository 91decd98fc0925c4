package testkit

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// TrueStep is a step as the engine itself logged it, apart from the profiler.
type TrueStep struct {
	Start    int64 `json:"start_ns"`
	End      int64 `json:"end_ns"`
	Requests []struct {
		ID        string
		Scheduled int64 `json:"scheduled_tokens"`
		Computed  int64 `json:"computed_tokens_before"`
		Output    int64 `json:"output_tokens_before"`
	}
}

// Seconds returns the step's duration.
func (s TrueStep) Seconds() float64 { return float64(s.End-s.Start) / 1e9 }

// TrueSteps returns the steps in a recording's steps.jsonl that are not empty.
func TrueSteps(t testing.TB, recording string) (steps []TrueStep) {
	t.Helper()
	data, err := os.ReadFile(Path(t, recording, "steps.jsonl"))
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var step TrueStep
		require.NoError(t, json.Unmarshal(line, &step))
		if len(step.Requests) > 0 {
			steps = append(steps, step)
		}
	}
	return steps
}
