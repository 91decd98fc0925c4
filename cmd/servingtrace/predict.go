package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
)

// modelOptions holds the flags that predict and tune share.
type modelOptions struct {
	input         input
	recorded, set map[string]string
	json          bool
}

func (o *modelOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringToStringVar(&o.recorded, "recorded", nil, "a setting that the server ran with, as `NAME=VALUE`, where its files lack it")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	o.input.addFlags(flags)
	o.input.addSelectionFlags(flags)
}

// learn returns the model of the recording under paths, and the settings of --set.
func (o *modelOptions) learn(ctx context.Context, paths []string, console *console) (*predict.Model, predict.Settings, error) {
	recording, err := o.input.collect(ctx, paths, console, nil)
	if err = errors.Join(err, recording.incomplete); err != nil {
		return nil, nil, err
	}
	model, err := predict.Learn(recording.Recording, o.recorded)
	if err != nil {
		return nil, nil, err
	}
	settings, err := model.ParseSettings(o.set)
	if err != nil {
		return nil, nil, fmt.Errorf("--set: %w", err)
	}
	return model, settings, nil
}

type predictOptions struct {
	modelOptions
	change predict.Change
}

func newPredictCommand() *cobra.Command {
	var options predictOptions
	command := &cobra.Command{
		Use:   "predict PATH...",
		Short: "Say what other settings or another load would do",
		Long: "Learns the step times from a recording, and replays its requests through a model of the scheduler.\n" +
			"It first replays the recorded settings, shows its error there, and refuses if that is too large.",
		Example: "  servingtrace predict prof/ --set max-num-seqs=64 --load 2\n  servingtrace predict prof/ --users 100 --replicas 2 --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := checkPositive(command.Flags(), "load", "users", "replicas", "prefill-instances", "decode-instances"); err != nil {
				return err
			}
			return options.predict(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags, change := command.Flags(), &options.change
	flags.StringToStringVar(&options.set, "set", nil, "change a setting, as `NAME=VALUE` with the engine's name for it")
	flags.Float64Var(&change.Load, "load", 0, "multiply the rate of requests, or a closed loop's users, by this `factor`")
	flags.IntVar(&change.Users, "users", 0, "have so many users each send a request when their last has ended")
	flags.IntVar(&change.Replicas, "replicas", 0, "share the load among so many schedulers")
	flags.IntVar(&change.PrefillInstances, "prefill-instances", 0, "give a disaggregated server so many that prefill")
	flags.IntVar(&change.DecodeInstances, "decode-instances", 0, "give a disaggregated server so many that decode")
	options.addFlags(flags)
	return command
}

// checkPositive is for numeric flags whose zero stands for not being given.
func checkPositive(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		flag := flags.Lookup(name)
		if value := flag.Value.String(); flag.Changed && (value == "0" || strings.HasPrefix(value, "-")) {
			return fmt.Errorf("--%s must be above 0", name)
		}
	}
	return nil
}

func (o *predictOptions) predict(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	model, settings, err := o.learn(ctx, paths, console)
	if err != nil {
		return err
	}
	o.change.Settings = settings
	prediction, err := model.Predict(o.change)
	if err != nil {
		return err
	}
	if o.json {
		return report.WriteJSON(stdout, struct {
			predict.Basis
			Settings  map[string]any     `json:"settings"`
			Predicted predict.Prediction `json:"predicted"`
		}{model.Basis(), model.ByName(settings), prediction})
	}
	shown := &prediction
	if o.change.IsZero() {
		shown = nil
	}
	_, err = io.WriteString(stdout, modelText(model, model.Table(shown), prediction.Caveats))
	return err
}

// modelText puts an answer between what the server was and what had to be assumed.
func modelText(model *predict.Model, answer string, caveats []string) string {
	text := strings.Join(model.Description(), "\n") + "\n\n" + answer
	if notes := slices.Concat(model.Assumptions, caveats); len(notes) > 0 {
		text += "\nnote: " + strings.Join(notes, "\nnote: ") + "\n"
	}
	return text
}
