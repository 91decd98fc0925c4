package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/outfile"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
)

type tuneOptions struct {
	modelOptions
	slo    slo.Objectives
	met    percentage
	load   float64
	page   string
	launch launchOptions
}

func newTuneCommand() *cobra.Command {
	options := tuneOptions{met: percentage{"90%", 0.9}}
	command := &cobra.Command{
		Use:   "tune PATH... --slo LIMITS",
		Short: "Find the settings that serve the most load within an SLO",
		Long: "Searches the batch limit and the token budget with the model that predict uses. It prints what to set,\n" +
			"the gain, the headroom at the recorded settings, and the replicas that a load needs.\n" +
			"With --launch it then starts the server for the best few, replays the load, and prints measured beside predicted.",
		Example: "  servingtrace tune prof/ --slo ttft=500ms,tpot=30ms\n  servingtrace tune prof/ --slo e2e=10s --load 5 --page tune.html\n" +
			"  servingtrace tune prof/ --slo ttft=500ms --launch 'vllm serve MODEL {flags}' --url http://localhost:8000",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := checkPositive(command.Flags(), "load"); err != nil {
				return err
			}
			return options.tune(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags := command.Flags()
	flags.Var(&options.slo, "slo", "limits on a request's ttft, tpot and e2e, as ttft=500ms,tpot=30ms")
	flags.Var(&options.met, "met", "the share of requests that must meet all of them")
	flags.Float64Var(&options.load, "load", 1, "count the replicas that the recorded load times this `factor` needs")
	flags.StringToStringVar(&options.set, "set", nil, "keep a setting at a value, as `NAME=VALUE`, such as a larger KV cache")
	flags.StringVar(&options.page, "page", "", "also write a page with charts to this `file`")
	options.addFlags(flags)
	options.launch.addFlags(flags)
	return command
}

func (o *tuneOptions) tune(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	if len(o.slo) == 0 {
		return errors.New("tune needs an SLO, such as --slo ttft=500ms,tpot=30ms")
	}
	if o.met.share == 0 || o.met.share > 1 {
		return errors.New("--met must be above 0% and at most 100%")
	}
	if err := o.launch.validate(ctx); err != nil {
		return err
	}
	model, fixed, err := o.learn(ctx, paths, console)
	if err != nil {
		return err
	}
	goal := tune.Goal{SLO: o.slo, Share: float64(o.met.share), Fixed: fixed, Load: o.load}
	// A launch command takes flags, which cannot move an instance to the other side.
	goal.KeepsRatio = o.launch.command != nil
	search, err := tune.NewSearch(model, goal)
	if err != nil {
		return err
	}
	result, err := search.Run(ctx)
	if err != nil {
		return err
	}

	trialsOut := io.Discard
	if !o.json {
		trialsOut = stdout
		answer := model.Errors() + "\n\n" + result.Text(goal)
		_, err = io.WriteString(stdout, modelText(model, answer, result.Best.Predicted.Caveats))
	}
	if o.page != "" {
		err = errors.Join(err, o.writePage(paths, page.Tuning{
			Title: listed(paths), Model: model, Goal: goal, Result: result,
			Current: search.Curve(result.Current, result), Best: search.Curve(result.Best, result),
		}))
	}
	var trials []trial
	if err == nil && o.launch.command != nil {
		trials, err = o.launch.runTrials(ctx, model, result, o.slo, trialsOut, console)
	}
	if !o.json {
		return err
	}
	return errors.Join(err, report.WriteJSON(stdout, struct {
		predict.Basis
		tune.Result
		Trials []trial `json:"trials,omitempty"`
	}{model.Basis(), result, trials}))
}

func (o *tuneOptions) writePage(inputs []string, content page.Tuning) error {
	file, err := outfile.Create(o.page, inputs)
	if err != nil {
		return err
	}
	if err := page.WriteTuning(file, content); err != nil {
		file.Discard()
		return err
	}
	return file.Commit()
}
