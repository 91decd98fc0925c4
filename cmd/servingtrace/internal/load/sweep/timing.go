package sweep

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

type timing struct {
	firstTokens, perToken, total records.Value
	// together is the most prompts that were between their first token and their last at one time.
	together int
}

// timingOf takes the time per token from the prompt that was prefilled last, since the others' includes its prefill.
func timingOf(choices []openai.Choice, outputTokens int) timing {
	latest := choices[0]
	var total time.Duration
	for _, c := range choices {
		total = max(total, c.Last)
		if c.First > latest.First {
			latest = c
		}
	}
	t := timing{
		firstTokens: records.Milliseconds(int64(latest.First)),
		perToken:    records.Unknown,
		total:       records.Milliseconds(int64(total)),
		together:    mostTogether(choices),
	}
	if latest.Events > 1 && outputTokens > 1 {
		t.perToken = records.Milliseconds(int64(latest.Last-latest.First)) / records.Value(outputTokens-1)
	}
	return t
}

func mostTogether(choices []openai.Choice) (most int) {
	var firsts, lasts []time.Duration
	for _, c := range choices {
		firsts, lasts = append(firsts, c.First), append(lasts, c.Last)
	}
	slices.Sort(firsts)
	slices.Sort(lasts)
	for begun, first := range firsts {
		ended, _ := slices.BinarySearch(lasts, first)
		most = max(most, begun+1-ended)
	}
	return most
}
