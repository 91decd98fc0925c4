package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/replay"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
)

const requestTimeoutUsage = "fail a request that takes longer"

type replayOptions struct {
	input          input
	server         serverOptions
	change         predict.Change
	seed           uint32
	openLoop, json bool
}

// replayResult is what replay prints as JSON.
type replayResult struct {
	Seed uint32 `json:"seed"`
	// Users is 0 for an open loop.
	Users    int             `json:"users"`
	Requests replay.Counts   `json:"requests"`
	Recorded predict.Figures `json:"recorded"`
	Measured predict.Figures `json:"measured"`
	Warnings []string        `json:"warnings"`
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	command := &cobra.Command{
		Use:   "replay PATH... --url URL",
		Short: "Send a recorded load to a server",
		Long: "Sends the recorded arrivals, lengths and shared prefixes, with random tokens, to an OpenAI-compatible\n" +
			"server's /v1/completions, and prints what the client measured beside what was recorded.\n" +
			"An API key is taken from " + apiKeyVariable + ".",
		Example: "  servingtrace replay prof/ --url http://localhost:8000\n" +
			"  servingtrace replay prof/ --url http://localhost:8000 --from 14:02 --to 14:07 --load 2",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := checkPositive(command.Flags(), "load", "users"); err != nil {
				return err
			}
			// With a fixed default, a second replay would find the first one's prompts in the prefix cache.
			if !command.Flags().Changed("seed") {
				o.seed = rand.Uint32()
			}
			return o.replay(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags := command.Flags()
	o.server.addFlags(flags, requestTimeoutUsage)
	flags.Float64Var(&o.change.Load, "load", 0, "multiply the rate of requests, or a closed loop's users, by this `factor`")
	flags.IntVar(&o.change.Users, "users", 0, "have so many users each send a request when their last has ended")
	flags.BoolVar(&o.openLoop, "open-loop", false, "keep the recorded times, even if the load looks like a closed loop")
	flags.Uint32Var(&o.seed, "seed", 0, "send the same tokens as the replay that printed this `number` (default: a new one)")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	o.input.addFlags(flags)
	o.input.addSelectionFlags(flags)
	command.MarkFlagsMutuallyExclusive("users", "open-loop")
	return command
}

func (o *replayOptions) replay(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	client, err := o.server.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	model, err := o.readLoad(ctx, paths, console)
	if err != nil {
		return err
	}
	load := model.LoadWith(o.change)
	sender := replay.Sender{Client: client, Tokens: replay.Tokens{Seed: uint64(o.seed), Vocabulary: o.server.vocabulary}}
	if err := warmUp(ctx, sender); err != nil {
		return err
	}
	if !o.json {
		name := printable(client.Redact(client.Model))
		if _, err := fmt.Fprintf(stdout, "Sending to %s, with seed %d: %s\n\n", name, o.seed, predict.Describe(load)); err != nil {
			return err
		}
	}
	result, err := sendLoad(ctx, sender, load, console)
	if err != nil {
		return err
	}

	shown := replayResult{
		Seed: o.seed, Users: load.Users, Requests: result.Counts,
		Recorded: model.Recorded, Measured: result.Figures(), Warnings: result.Warnings(),
	}
	for _, warning := range shown.Warnings {
		console.warn(warning)
	}
	shown.Warnings = append(shown.Warnings, model.Assumptions...)
	if o.json {
		err = report.WriteJSON(stdout, shown)
	} else {
		_, err = io.WriteString(stdout, sideBySide(shown.Recorded, shown.Measured))
	}
	if result.Failed > 0 {
		err = errors.Join(err, fmt.Errorf("%s failed", plural(result.Failed, "request")))
	}
	return err
}

func (o *replayOptions) readLoad(ctx context.Context, paths []string, console *console) (*predict.Model, error) {
	recording, err := o.input.collect(ctx, paths, console, nil)
	if err = errors.Join(err, recording.incomplete); err != nil {
		return nil, err
	}
	model, err := predict.LearnLoad(recording.Recording)
	if err != nil {
		return nil, err
	}
	for _, assumption := range model.Assumptions {
		console.warn(assumption)
	}
	if o.openLoop {
		model.Load.Users = 0
	}
	return model, model.Check(o.change)
}

// warmUp finds the model, and makes sure that the server answers a short request for it.
func warmUp(ctx context.Context, sender replay.Sender) error {
	if err := findModel(ctx, sender.Client); err != nil {
		return err
	}
	if err := sender.WarmUp(ctx); err != nil {
		return fmt.Errorf("a first, short request failed: %w", withRemedy(err))
	}
	return nil
}

func sendLoad(ctx context.Context, sender replay.Sender, load simulate.Load, console *console) (replay.Result, error) {
	defer console.clear()
	sender.Progress = func(ended int) { console.progress("%d of %d requests have ended", ended, len(load.Requests)) }
	return sender.Send(ctx, load)
}

// sideBySide returns a table of the figures that were measured, after the recorded ones.
func sideBySide(recorded, measured predict.Figures) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\trecorded\tmeasured\tdifference")
	before := recorded.List()
	for i, figure := range measured.List() {
		if figure.Value.Known() {
			difference := predict.SignedPercent(*figure.Value / *before[i].Value - 1)
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", figure.Name, before[i], figure, difference)
		}
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return out.String()
}
