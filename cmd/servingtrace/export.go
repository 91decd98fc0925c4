package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/rolling"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/summary"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

type exportOptions struct {
	input   input
	backend backendOptions
	output  string
	steps   string
}

// destination takes the spans of an export.
type destination interface {
	write(context.Context, ptrace.Traces) error
	// close says where the spans went.
	close(context.Context, ending) (string, error)
}

// ending is how an export ended.
type ending int

const (
	failed ending = iota
	// partial is an export that ran to its end, but could not read some of its input.
	partial
	whole
)

func newExportCommand() *cobra.Command {
	var options exportOptions
	command := &cobra.Command{
		Use:   "export PATH...",
		Short: "Turn a recording into traces, and print a summary",
		Long: "Reads the recordings in each PATH, a file or a folder to search, and derives a trace for each\n" +
			"request and each step. With neither --output nor an endpoint it only prints the summary.",
		Example: "  servingtrace export prof/\n  servingtrace export prof/ --endpoint http://localhost:4317 --shift-to-now",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			return options.export(command.Context(), paths, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.StringVarP(&options.output, "output", "o", "",
		"write OTLP/JSON to this `file`, one object a line (- for standard output)")
	flags.StringVar(&options.steps, "steps", string(stepfilter.All), "step traces to keep: all, notable or none")
	flags.BoolVar(&options.input.shiftToNow, "shift-to-now", false, "move the recording so that it ends now")
	options.input.maxStalls = flags.Int("max-stalls", pipeline.NewJob().Processor.MaxStalls,
		"how many of a request's stalls get a span")
	options.input.addBreakdownFlags(flags)
	options.backend.addFlags(flags)
	options.input.addFlags(flags)
	return command
}

func (o *exportOptions) export(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	if err := stepfilter.Steps(o.steps).Validate(); err != nil {
		return fmt.Errorf("--steps: %w", err)
	}
	console := newConsole(stderr)
	destinations, err := o.open(ctx, paths, stdout, console)
	if err != nil {
		return err
	}
	if o.output == "-" {
		stdout = stderr
	}
	return o.send(ctx, paths, destinations, stdout, console)
}

// send gives the spans to the destinations, closes those, and prints the summary.
func (o *exportOptions) send(
	ctx context.Context, paths []string, destinations []destination, stdout io.Writer, console *console,
) error {
	steps := stepfilter.Steps(o.steps)
	if len(destinations) == 0 {
		o.input.omit, steps = forFindings, stepfilter.All
	}
	table := summary.New(o.input.breakdown)
	var found rolling.Findings
	hasRanks := false
	ranks := records.Consumer{Rank: func(string, ptrace.Span) { hasRanks = true }}
	reader := records.NewReader(ranks, table.Consumer(), found.Consumer())
	reading, err := o.input.read(ctx, paths, console, func(ctx context.Context, traces ptrace.Traces) error {
		reader.Add(traces)
		kept := steps.Apply(traces)
		for _, d := range destinations {
			if err := d.write(ctx, kept); err != nil {
				return err
			}
		}
		return nil
	})
	reader.Close(reading.window)
	table.SetInput(reading.Account)
	table.SetWindow(reading.window)
	if err == nil && table.Empty() && !hasRanks {
		err = o.input.emptyError(paths)
	}
	if err != nil {
		if reading.Done > 0 && reading.Done < 1 {
			err = fmt.Errorf("%w; the last %.0f%% of the recording was not read", err, 100*(1-reading.Done))
		}
		return errors.Join(err, closeAll(ctx, destinations, failed, io.Discard))
	}

	for _, warning := range table.Warnings() {
		console.warn(warning)
	}
	_, err = io.WriteString(stdout, table.String())
	if reading.Shift != 0 {
		_, _ = fmt.Fprintf(stdout, "moved by    %s\n", reading.Shift)
	}
	if text := findingsText(found.Finish()); text != "" {
		_, _ = io.WriteString(stdout, "\n"+text)
	}
	how, lost := whole, incomplete(reading)
	if lost != nil {
		how = partial
	}
	return errors.Join(err, closeAll(ctx, destinations, how, stdout), lost)
}

func (o *exportOptions) open(
	ctx context.Context, paths []string, stdout io.Writer, console *console,
) ([]destination, error) {
	var destinations []destination
	if o.output != "" {
		file, err := newSpanFile(ctx, o.output, paths, stdout)
		if err != nil {
			return nil, fmt.Errorf("--output: %w", err)
		}
		destinations = append(destinations, file)
	} else if o.backend.endpoint == "" {
		o.backend.endpoint = servingtraceexporter.EndpointFromEnvironment()
		o.backend.fromEnvironment = true
	}
	if o.backend.endpoint != "" || o.backend.protocol != "" {
		backend, err := o.backend.connect(ctx, console)
		if err != nil {
			return nil, errors.Join(err, closeAll(ctx, destinations, failed, io.Discard))
		}
		destinations = append(destinations, backend)
	}
	return destinations, nil
}

func closeAll(ctx context.Context, destinations []destination, how ending, out io.Writer) error {
	var errs []error
	for _, d := range destinations {
		where, err := d.close(ctx, how)
		errs = append(errs, err)
		if err == nil {
			_, _ = fmt.Fprintln(out, where)
		}
	}
	return errors.Join(errs...)
}
