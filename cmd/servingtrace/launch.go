package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/launch"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/replay"
)

// stopTimeout lets a server free its devices before it is killed.
const stopTimeout = 30 * time.Second

// launchOptions holds the flags with which tune measures its candidates on real servers.
type launchOptions struct {
	commandText string
	server      serverOptions
	tryTexts    []string
	candidates  int
	folder      string
	launcher    launch.Launcher
	// dependents holds the flags that mean nothing without --launch.
	dependents *pflag.FlagSet

	// These are set by validate. command is nil without --launch.
	command launch.Command
	tries   [][]string
}

func (o *launchOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.commandText, "launch", "",
		"measure the candidates: start the server with this `command`, in which "+launch.Placeholder+" stands for the settings")
	own := pflag.NewFlagSet("launch", pflag.ContinueOnError)
	o.server.addFlags(own, requestTimeoutUsage)
	own.IntVar(&o.candidates, "candidates", 3, "how many of the best settings to measure, besides the recorded ones")
	own.StringArrayVar(&o.tryTexts, "try", nil, "also measure the best settings with these further `options`; can be repeated")
	own.StringVar(&o.folder, "trials", "tune-trials", "the `folder` for the servers' logs, and for resuming")
	own.DurationVar(&o.launcher.StartTimeout, "start-timeout", 20*time.Minute, "give up on a server that is not ready by then")
	own.VisitAll(func(flag *pflag.Flag) { flag.Usage = "with --launch: " + flag.Usage })
	flags.AddFlagSet(own)
	o.dependents = own
}

// validate finds what is wrong before the recording is read.
func (o *launchOptions) validate(ctx context.Context) (err error) {
	if o.commandText == "" {
		o.dependents.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s needs --launch", flag.Name)
			}
		})
		return err
	}
	if o.command, err = launch.Parse(o.commandText); err != nil {
		return fmt.Errorf("--launch: %w", err)
	}
	for _, text := range o.tryTexts {
		words, err := launch.Words(text)
		if err != nil {
			return fmt.Errorf("--try: %w", err)
		}
		o.tries = append(o.tries, words)
	}
	switch {
	case o.server.url == "":
		return errors.New("--launch needs --url: where the server will answer")
	case o.candidates < 1:
		return errors.New("--candidates must be at least 1")
	case o.launcher.StartTimeout <= 0:
		return errors.New("--start-timeout must be positive")
	}
	client, err := o.server.newClient()
	if err != nil {
		return err
	}
	o.launcher.Address, o.launcher.StopTimeout = client.Address(), stopTimeout
	if err := o.launcher.CheckFree(ctx); err != nil {
		return fmt.Errorf("--url: %w; stop that server, or launch on another port", err)
	}
	return nil
}

// runTrials measures what a search found, and writes each trial to out as it ends. It returns those that ended.
func (o *launchOptions) runTrials(
	ctx context.Context, model *predict.Model, result tune.Result, limits slo.Objectives, out io.Writer, console *console,
) (ended []trial, err error) {
	trials, err := o.planTrials(model, result, limits)
	if err != nil {
		return nil, err
	}
	load := model.LoadWith(result.Best.Change())
	_, err = fmt.Fprintf(out, "\nMeasuring at %s × the recorded load: %s\n\n%s\n",
		result.Best.Load.Short(), predict.Describe(load), trialColumns)
	if err != nil {
		return nil, err
	}
	err = o.measureAll(ctx, trials, load, limits, console, func(index int) {
		ended = trials[:index+1]
		// The results are also in the folder, so a reader that has left is no reason to stop.
		_, _ = fmt.Fprintf(out, "%d/%d %s", index+1, len(trials), trials[index].text())
	})
	return ended, err
}

// measureAll fills in the trials one by one, and tells done of each. A server that fails costs only its own trial.
func (o *launchOptions) measureAll(
	ctx context.Context, trials []trial, load simulate.Load, limits slo.Objectives, console *console, done func(int),
) error {
	saved, err := launch.OpenTrials[measurement](o.folder)
	if err != nil {
		return fmt.Errorf("--trials: %w", err)
	}
	failed := 0
	for i := range trials {
		t, args := &trials[i], o.command.With(trials[i].Flags)
		key, err := launch.Key(args, load, limits, o.server.url, o.server.model, o.server.vocabulary, o.server.timeout)
		if err != nil {
			return err
		}
		t.Log = saved.LogPath(key)
		if earlier, found := saved.Saved(key); found {
			t.Measured, t.Resumed = &earlier, true
			done(i)
			continue
		}

		result, err := o.measure(ctx, args, t.Log, load, console)
		switch {
		case err == nil:
			t.Measured = new(newMeasurement(&result, limits))
			if err := saved.Save(key, *t.Measured); err != nil {
				return fmt.Errorf("--trials: %w", err)
			}
		case ctx.Err() != nil:
			return fmt.Errorf("%w; the same command goes on with trial %d of %d", context.Cause(ctx), i+1, len(trials))
		case errors.Is(err, launch.ErrAddressInUse):
			return fmt.Errorf("%w: did the launch command leave a server behind, outside its process group?", err)
		default:
			t.Error = err.Error()
			failed++
		}
		done(i)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d trials failed; the same command repeats only those", failed, len(trials))
	}
	return saved.Finish()
}

// measure starts a server, sends it the load, and ends it.
func (o *launchOptions) measure(
	ctx context.Context, args []string, logPath string, load simulate.Load, console *console,
) (result replay.Result, err error) {
	client, err := o.server.newClient()
	if err != nil {
		return result, err
	}
	defer console.clear()
	// Each trial has new tokens, since a cache outside the server can outlive it.
	sender := replay.Sender{Client: client, Tokens: replay.Tokens{Seed: rand.Uint64(), Vocabulary: o.server.vocabulary}}
	launcher := o.launcher
	launcher.Ready = func(ctx context.Context) error {
		console.progress("waiting for the server, whose log is %s", logPath)
		err := warmUp(ctx, sender)
		if refusal, ok := errors.AsType[openai.Refusal](err); ok && refusal.Status < http.StatusInternalServerError {
			return launch.Final{Err: err}
		}
		return err
	}
	err = launcher.Run(ctx, args, logPath, func(ctx context.Context) error {
		defer console.progress("ending the server")
		defer client.Close()
		result, err = sendLoad(ctx, sender, load, console)
		return err
	})
	return result, err
}
