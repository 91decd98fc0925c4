package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/layerwise"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

type reportOptions struct {
	input      input
	out        string
	outFlag    string
	jaeger     string
	noPerfetto bool
	perfettoMB uint16
}

func newReportCommand() *cobra.Command {
	var options reportOptions
	command := &cobra.Command{
		Use:   "report PATH... --out DIR",
		Short: "Write a page of charts and findings, with tables",
		Long: "Reads the recordings in each PATH, a file or a folder to search, and writes report.html, summary.json,\n" +
			"request.csv, batch.csv, forward.csv and chrome_tracing.json. It also reads vLLM's layerwise\n" +
			"profiling_bs<B>_pl<P>.json files into heat maps.",
		Example: "  servingtrace report prof/ --out report/\n" +
			"  servingtrace report prof/ --out report/ --jaeger http://localhost:16686",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			return options.report(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	options.addFlags(command.Flags())
	options.input.addBreakdownFlags(command.Flags())
	return command
}

func (o *reportOptions) addFlags(flags *pflag.FlagSet) { o.addFlagsWithFolder(flags, "out") }

// addFlagsWithFolder gives the flag for the report's folder another name.
func (o *reportOptions) addFlagsWithFolder(flags *pflag.FlagSet, name string) {
	o.outFlag = "--" + name
	flags.StringVar(&o.out, name, "", "write the report into this `folder`")
	flags.StringVar(&o.jaeger, "jaeger", "", "link requests and slow steps to their traces in the Jaeger UI at this `URL`")
	flags.BoolVar(&o.noPerfetto, "no-perfetto", false, "leave out chrome_tracing.json, the largest file")
	flags.Uint16Var(&o.perfettoMB, "perfetto-mb", 100, "keep chrome_tracing.json within this `size`; 0 lifts the limit")
	o.input.addFlags(flags)
}

func (o *reportOptions) report(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	profiles, recordings := layerwise.Find(paths)
	b, err := o.newBuilder(paths, console)
	if err != nil {
		return err
	}
	defer b.writer.Discard()

	r := loadedRecording{Recording: &records.Recording{}}
	if len(recordings) > 0 {
		o.input.expertsSuffice, o.input.omit = true, forTimeline
		if o.noPerfetto {
			o.input.omit = forRecords
		}
		r, err = o.input.collect(ctx, recordings, console, b.writer.Add)
		if err != nil && (len(profiles) == 0 || !errors.Is(err, servingtracereceiver.ErrNoRecording)) {
			return err
		}
		b.HeatMaps, b.IsSweep = heatmap.Of(r.Recording)
	}
	if len(profiles) > 0 {
		maps, failures := layerwise.Read(profiles)
		if maps == nil && !r.HasFigures() {
			return errors.New(printable(failures[0].Error()))
		}
		for _, failure := range failures {
			b.warn(failure.Error())
		}
		b.HeatMaps = append(b.HeatMaps, maps...)
		if len(failures) > 0 {
			r.incomplete = errors.Join(r.incomplete,
				errors.New("the result is incomplete: not all layerwise profiles could be used"))
		}
	}
	return b.finish(ctx, r, stdout)
}
