package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/record"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/record/child"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// exitError ends the process with a status, and without a message.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

type runOptions struct {
	report  reportOptions
	backend backendOptions
	steps   string
	keep    string
}

func newRunCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Record a vLLM or SGLang script or server, and print a summary when it ends",
		Long: "Runs COMMAND with the recorder on its Python path, and installs nothing. The command keeps its input,\n" +
			"output, signals and exit status. When it ends, the summary goes to standard error. Stop a server with Ctrl-C.",
		Example: "  servingtrace run -- python offline.py\n" +
			"  servingtrace run --report report/ --keep prof/ -- python offline.py\n" +
			"  servingtrace run --endpoint http://localhost:4317 -- vllm serve MODEL",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return options.run(command.Context(), args, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // Flags after the command's name are its own.
	flags.StringVar(&options.keep, "keep", os.Getenv(record.FolderVariable),
		"keep the recording, in a new folder in this `folder` (default: $"+record.FolderVariable+")")
	flags.StringVar(&options.steps, "steps", string(stepfilter.All), "step traces to send: all, notable or none")
	options.report.addFlagsWithFolder(flags, "report")
	options.report.input.addSummaryFlags(flags)
	options.backend.addFlags(flags)
	flags.Lookup("endpoint").Usage = "send traces to this `URL` while the command runs (default: $OTEL_EXPORTER_OTLP_ENDPOINT)"
	return command
}

// run refuses wrong flags. After that, no failure of ours stops the command or changes its status.
func (o *runOptions) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	// Signals are now for the command. A line of progress would garble its output.
	ctx, plain := context.WithoutCancel(ctx), &console{out: stderr}
	if err := o.checkFlags(plain); err != nil {
		return err
	}
	live, err := o.newLiveExport(ctx, plain)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, stdout, stderr
	session, err := record.NewSession(o.keep)
	if err != nil {
		plain.warn("the command runs without being recorded: " + err.Error())
	} else {
		command.Env = session.Environment()
		live.start(ctx, &o.report.input, session.Folder)
	}

	status, err := child.Run(command)

	ctx, stop := signal.NotifyContext(ctx, endingSignals()...)
	defer stop()
	sent, sendErr := live.finish(ctx)
	switch {
	case session == nil:
	case err != nil:
		err = errors.Join(err, session.Close(false))
	case session.IsEmpty():
		err = errors.Join(session.WhyEmpty(status), session.Close(false))
	default:
		err = errors.Join(o.summarize(ctx, session.Folder, stderr), sendErr)
		_, _ = io.WriteString(stderr, sent)
		// After a failure, the recording is the user's only way to try again.
		keep := o.keep != "" || err != nil
		if keep {
			_, _ = fmt.Fprintln(stderr, "kept the recording in", session.Folder)
		}
		err = errors.Join(err, session.Close(keep))
	}
	if err != nil {
		plain.fail(err)
	}
	return exitError(status)
}

// checkFlags finds now what would otherwise fail only after the command's work.
func (o *runOptions) checkFlags(console *console) error {
	if err := stepfilter.Steps(o.steps).Validate(); err != nil {
		return fmt.Errorf("--steps: %w", err)
	}
	if _, err := o.report.input.newJob(nil, console); err != nil || o.report.out == "" {
		return err
	}
	builder, err := o.report.newBuilder(nil, console)
	if err == nil {
		builder.writer.Discard()
	}
	return err
}

func (o *runOptions) summarize(ctx context.Context, folder string, out io.Writer) error {
	_, _ = fmt.Fprintln(out)
	if o.report.out != "" {
		return o.report.report(ctx, []string{folder}, out, newConsole(out))
	}
	export := exportOptions{input: o.report.input, steps: o.steps}
	return export.send(ctx, []string{folder}, nil, out, newConsole(out))
}
