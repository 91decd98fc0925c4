package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/sweep"
)

type sweepOptions struct {
	server    serverOptions
	grid      sweep.Grid
	settle    time.Duration
	recording string
	report    reportOptions
}

func newSweepCommand() *cobra.Command {
	var o sweepOptions
	command := &cobra.Command{
		Use:   "sweep --url URL",
		Short: "Drive a server through a grid of batch sizes and prompt lengths",
		Long: "Sends each cell of the grid to an OpenAI-compatible server's /v1/completions, and prints what the client saw.\n" +
			"With --recording and --out it ends with a report, whose heat maps are the engine's own step times.\n" +
			"An API key is taken from " + apiKeyVariable + ".",
		Example: "  servingtrace sweep --url http://localhost:8000 --batch 1,2,4,8 --prompt 128,512,2048 --recording prof/ --out report/",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return o.sweep(command.Context(), command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags := command.Flags()
	o.server.addFlags(flags, "fail a cell if one pass takes longer")
	flags.IntSliceVar(&o.grid.Batches, "batch", []int{1, 2, 4, 8}, "batch sizes")
	flags.IntSliceVar(&o.grid.Prompts, "prompt", []int{128, 512, 2048}, "prompt lengths, in tokens")
	flags.IntVar(&o.grid.OutputTokens, "output-tokens", 32, "tokens to generate for each prompt")
	flags.IntVar(&o.grid.Warmups, "warmup", 1, "unmeasured passes of each cell")
	flags.IntVar(&o.grid.Repeats, "repeat", 3, "measured passes of each cell")
	flags.IntVar(&o.grid.TokenBudget, "token-budget", 131072,
		"skip a cell whose batch × (prompt + output) is more than this")
	flags.StringVar(&o.recording, "recording", "", "the `folder` that the server records into")
	flags.DurationVar(&o.settle, "settle", 3*time.Second, "how long to let the server write its last rows")
	o.report.addFlags(flags)
	return command
}

func (o *sweepOptions) validate() error {
	for _, check := range []struct {
		flag   string
		values []int
		least  int
	}{
		{"batch", o.grid.Batches, 1},
		{"prompt", o.grid.Prompts, 1},
		{"output-tokens", []int{o.grid.OutputTokens}, 1},
		{"warmup", []int{o.grid.Warmups}, 0},
		{"repeat", []int{o.grid.Repeats}, 1},
		{"token-budget", []int{o.grid.TokenBudget}, 1},
	} {
		if len(check.values) == 0 || slices.Min(check.values) < check.least {
			return fmt.Errorf("--%s must be at least %d", check.flag, check.least)
		}
	}
	if o.recording == "" && o.report.out != "" {
		return errors.New("--out needs --recording: the folder that the server records into")
	}
	o.grid.Batches = slices.Compact(slices.Sorted(slices.Values(o.grid.Batches)))
	o.grid.Prompts = slices.Compact(slices.Sorted(slices.Values(o.grid.Prompts)))
	return nil
}

func (o *sweepOptions) sweep(ctx context.Context, stdout io.Writer, console *console) error {
	if err := o.validate(); err != nil {
		return err
	}
	server, err := o.server.newClient()
	if err != nil {
		return err
	}
	defer server.Close()
	var b *reportBuilder
	if o.recording != "" {
		if _, err := os.Stat(o.recording); err != nil {
			return fmt.Errorf("--recording: %w", err)
		}
		if b, err = o.report.newBuilder([]string{o.recording}, console); err != nil {
			return err
		}
		defer b.writer.Discard()
	}
	if err := findModel(ctx, server); err != nil {
		return err
	}
	client := sweep.NewClient(server)
	o.grid.Vocabulary = o.server.vocabulary

	began := time.Now()
	results, err := o.drive(ctx, client, stdout, console)
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, result := range results {
		counts[result.Status]++
	}
	if counts[sweep.Measured] == 0 {
		return errors.New("no cell was measured")
	}
	if b != nil {
		b.IsSweep = true
		b.Sweep = results
		err = o.reportOn(ctx, b, client, o.grid.Plan(began, results), stdout)
	}
	if counts[sweep.Failed] > 0 {
		err = errors.Join(err, fmt.Errorf("%s failed", plural(counts[sweep.Failed], "cell")))
	}
	return err
}

// drive prints each cell as it ends, which is the sweep's progress.
func (o *sweepOptions) drive(
	ctx context.Context, client *sweep.Client, stdout io.Writer, console *console,
) ([]sweep.Result, error) {
	const layout = "%7s %6v %7v %13s %10s %10s  %s\n"
	_, _ = fmt.Fprintf(stdout, "model %s, as the client sees it, in milliseconds\n"+layout,
		printable(client.Redact(client.Model)),
		"cell", "batch", "prompt", "first tokens", "per token", "whole call", "status")
	done, cells := 0, len(o.grid.Batches)*len(o.grid.Prompts)
	defer console.clear()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	console.progress("measuring cell 1 of %d", cells)
	return o.grid.Run(ctx, client, func(r sweep.Result) {
		done++
		status := strings.TrimSuffix(r.Status+": "+r.Reason, ": ")
		console.clear()
		_, err := fmt.Fprintf(stdout, layout, fmt.Sprintf("%d/%d", done, cells), r.Batch, r.Prompt,
			r.FirstTokens.Short(), r.PerToken.Short(), r.Total.Short(), printable(status))
		if err != nil && o.recording == "" { // Nobody would see the other cells.
			stop(err)
		}
		if done < cells {
			console.progress("measuring cell %d of %d", done+1, cells)
		}
	})
}

// reportOn reads the recording twice. The first reading finds the sweep in it, and gives the heat maps,
// which must see other requests to leave out the passes that those disturbed. The second keeps only the sweep.
func (o *sweepOptions) reportOn(
	ctx context.Context, b *reportBuilder, client *sweep.Client, plan heatmap.Plan, stdout io.Writer,
) error {
	select {
	case <-time.After(o.settle):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	paths, traffic := []string{o.recording}, sweepTraffic{answered: client.Answered}
	var warnings strings.Builder // The second reading gives them again.
	all, err := o.report.input.collect(ctx, paths, newConsole(&warnings), traffic.find)
	if err != nil {
		_, _ = io.WriteString(b.console.out, warnings.String())
		return err
	}
	traffic.orSince(plan.Since)
	plan.Since, plan.Until = traffic.period.Start, traffic.period.End
	if all.End < plan.Since {
		return fmt.Errorf("the recording in %s ends before the sweep began: "+
			"is the server recording there, and is its clock right (--clock-offset)?", o.recording)
	}
	b.HeatMaps = heatmap.OfPlan(all.Recording, plan)
	overlapping := traffic.overlapping(all.Requests)

	o.report.input.keep = traffic.keep
	r, err := o.report.input.collect(ctx, paths, b.console, b.writer.Add)
	if err != nil {
		return err
	}
	if traffic.byClock {
		b.warn("the recording has none of the ids that the server answered with, " +
			"so all requests since the sweep began are taken for its own")
	} else if others := overlapping - len(r.Requests); others > 0 {
		b.warn(fmt.Sprintf("%s of other clients ran during the sweep, and may have slowed it; "+
			"the report leaves them out, but not their steps", plural(others, "request")))
	}
	missing := 0
	for _, cell := range b.HeatMaps[0].Cells {
		if cell.NoData != nil && cell.NoData.Status == heatmap.NotFound {
			missing++
		}
	}
	if missing > 0 {
		b.warn(fmt.Sprintf("the recording does not show %s alone on one engine; "+
			"`servingtrace report` puts all steps in bins instead", plural(missing, "cell")))
	}
	_, _ = fmt.Fprintln(stdout)
	return b.finish(ctx, r, stdout)
}
