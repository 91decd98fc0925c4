// Package sweep drives an OpenAI-compatible server through a grid of batch sizes and prompt lengths.
package sweep

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// The values of Result.Status.
const (
	Measured = "ok"
	Skipped  = "skipped"
	Failed   = "failed"
)

// clockSlack is how far the server's clock may be behind ours.
const clockSlack = 2 * time.Second

// Grid says what to send.
type Grid struct {
	Batches, Prompts []int
	OutputTokens     int
	// Each cell runs Warmups times unmeasured, then Repeats times.
	Warmups, Repeats int
	// TokenBudget bounds a cell's batch × (prompt + output).
	TokenBudget int
	// Vocabulary bounds the prompts' token ids.
	Vocabulary int
}

// Result is what the client saw of a cell: medians over its passes.
type Result struct {
	Batch  int    `json:"batch"`
	Prompt int    `json:"prompt"`
	Status string `json:"status"`
	// Reason says why it failed or was skipped, or why a figure is missing.
	Reason string `json:"reason,omitempty"`
	// FirstTokens is the time until every prompt had its first token.
	FirstTokens records.Value `json:"first_tokens_ms"`
	// PerToken is the time for each later token of the prompt that got its first one last.
	PerToken records.Value `json:"time_per_output_token_ms"`
	Total    records.Value `json:"total_ms"`
}

// Run measures the cells one by one, and tells done of each. It fails only if ctx ends.
func (g Grid) Run(ctx context.Context, client *Client, done func(Result)) (results []Result, err error) {
	prompts := newPrompts(g.Vocabulary)
	for _, batch := range g.Batches {
		for _, prompt := range g.Prompts {
			result := g.measure(ctx, client, prompts, heatmap.GridPoint{Batch: batch, Prompt: prompt})
			if ctx.Err() != nil {
				return results, context.Cause(ctx)
			}
			done(result)
			results = append(results, result)
		}
	}
	return results, nil
}

func (g Grid) measure(ctx context.Context, client *Client, prompts *prompts, point heatmap.GridPoint) Result {
	result := Result{
		Batch: point.Batch, Prompt: point.Prompt,
		FirstTokens: records.Unknown, PerToken: records.Unknown, Total: records.Unknown,
	}
	if tokens := float64(point.Batch) * (float64(point.Prompt) + float64(g.OutputTokens)); tokens > float64(g.TokenBudget) {
		result.Status, result.Reason = Skipped, fmt.Sprintf("%.0f tokens are over the budget of %d", tokens, g.TokenBudget)
		return result
	}
	var firstTokens, perToken, total records.Sample
	together := 0
	for pass := range g.Warmups + g.Repeats {
		timing, err := client.complete(ctx, prompts.next(point), g.OutputTokens)
		if err != nil {
			result.Status, result.Reason = Failed, err.Error()
			return result
		}
		if pass >= g.Warmups {
			firstTokens.Add(timing.firstTokens)
			perToken.Add(timing.perToken)
			total.Add(timing.total)
			together = max(together, timing.together)
		}
	}
	result.Status = Measured
	result.FirstTokens = firstTokens.Median()
	result.PerToken = perToken.Median()
	result.Total = total.Median()
	// A prompt with one output token is never under way for long enough to meet another.
	if together < point.Batch && g.OutputTokens > 1 {
		result.PerToken = records.Unknown // It would be that of a smaller batch.
		result.Reason = fmt.Sprintf("only %d of %d prompts ran at once: the batch is over the server's limit "+
			"on requests or KV cache, or --output-tokens is too low", together, point.Batch)
	}
	return result
}

// Plan tells the heat map what a sweep that began at a time has sent.
func (g Grid) Plan(began time.Time, results []Result) heatmap.Plan {
	plan := heatmap.Plan{
		Since: began.Add(-clockSlack).UnixNano(), Until: math.MaxInt64,
		Warmups: g.Warmups, Repeats: g.Repeats,
		Points: map[heatmap.GridPoint]*heatmap.NoData{},
	}
	for _, result := range results {
		var noData *heatmap.NoData
		if result.Status != Measured {
			noData = &heatmap.NoData{Status: result.Status, Reason: result.Reason}
		}
		plan.Points[heatmap.GridPoint{Batch: result.Batch, Prompt: result.Prompt}] = noData
	}
	return plan
}

// prompts makes token ids, which give exact lengths without the model's tokenizer.
type prompts struct {
	// The lowest ids, which tend to be special tokens, are not used.
	lowest, count int
	// firstToken goes up with each prompt, so that no two share even that until the ids run out.
	firstToken int
}

func newPrompts(vocabulary int) *prompts {
	p := &prompts{lowest: vocabulary / 10, count: vocabulary - vocabulary/10}
	p.firstToken = rand.IntN(p.count)
	return p
}

// next is unseeded on purpose: a second sweep must not hit what the first left in the prefix cache.
func (p *prompts) next(point heatmap.GridPoint) [][]int {
	batch := make([][]int, point.Batch)
	for i := range batch {
		batch[i] = make([]int, point.Prompt)
		for j := range batch[i] {
			batch[i][j] = p.lowest + rand.IntN(p.count)
		}
		p.firstToken = (p.firstToken + 1) % p.count
		batch[i][0] = p.lowest + p.firstToken
	}
	return batch
}
