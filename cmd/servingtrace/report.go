package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/internal/findings"
	"github.com/servingtrace/servingtrace/internal/heatmap"
	"github.com/servingtrace/servingtrace/internal/layerwise"
	"github.com/servingtrace/servingtrace/internal/records"
	"github.com/servingtrace/servingtrace/internal/report"
	"github.com/servingtrace/servingtrace/internal/report/page"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

type reportOptions struct {
	input      input
	out        string
	jaeger     string
	noPerfetto bool
}

func newReportCommand() *cobra.Command {
	var options reportOptions
	command := &cobra.Command{
		Use:   "report PATH... --out DIR",
		Short: "Write a page of charts and findings, with tables",
		Long: "Reads the recordings in each PATH, a file or a folder to search, and writes report.html, summary.json,\n" +
			"request.csv, batch.csv, forward.csv and chrome_tracing.json. It also reads vLLM's layerwise\n" +
			"profiling_bs<B>_pl<P>.json files into heat maps.",
		Example: "  servingtrace report prof/ --out report/\n  servingtrace report prof/ --out report/ --jaeger http://localhost:16686",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			return options.report(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	options.addFlags(command.Flags())
	return command
}

func (o *reportOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.out, "out", "", "write the report into this `folder`")
	flags.StringVar(&o.jaeger, "jaeger", "", "link requests and slow steps to their traces in the Jaeger UI at this `URL`")
	flags.BoolVar(&o.noPerfetto, "no-perfetto", false, "leave out chrome_tracing.json, the largest file")
	o.input.addFlags(flags)
}

func (o *reportOptions) report(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	profiles, recordings := layerwise.Find(paths)
	d, err := o.begin(paths, console)
	if err != nil {
		return err
	}
	defer d.writer.Discard()

	r := recording{run: &records.Run{}}
	if len(recordings) > 0 {
		r, err = o.input.collect(ctx, recordings, console, d.writer.Add)
		if err != nil && (len(profiles) == 0 || !errors.Is(err, servingtracereceiver.ErrNoRecording)) {
			return err
		}
		d.HeatMaps, d.IsSweep = heatmap.Of(r.run)
	}
	if len(profiles) > 0 {
		maps, failures := layerwise.Read(profiles)
		if maps == nil && r.run.Empty() {
			return errors.New(printable(failures[0].Error()))
		}
		for _, failure := range failures {
			d.warn(failure.Error())
		}
		d.HeatMaps = append(d.HeatMaps, maps...)
		if len(failures) > 0 {
			r.incomplete = errors.Join(r.incomplete, errors.New("the result is incomplete: not all layerwise profiles could be used"))
		}
	}
	return d.finish(ctx, r, stdout)
}

// draft is a report that is being put together.
type draft struct {
	page.Content
	dir     string
	writer  *report.Writer
	console *console
}

// begin checks the flags before any long work. The caller must discard the draft's writer.
func (o *reportOptions) begin(paths []string, console *console) (d *draft, err error) {
	if o.out == "" {
		return nil, errors.New("--out is needed: the folder to write the report into")
	}
	d = &draft{Content: page.Content{Title: listed(paths)}, dir: o.out, console: console}
	if o.jaeger != "" {
		if d.Jaeger, err = webAddress(o.jaeger); err != nil {
			return nil, fmt.Errorf("--jaeger: %w", err)
		}
	}
	if d.writer, err = report.NewWriter(o.out, paths, !o.noPerfetto); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return d, nil
}

func (d *draft) warn(text string) {
	d.console.warn(text)
	d.Warnings = append(d.Warnings, text)
}

func (d *draft) finish(ctx context.Context, r recording, stdout io.Writer) error {
	d.Run = r.run
	d.Findings = findings.Of(r.run, d.IsSweep)
	d.Warnings = append(d.Warnings, r.warnings...)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	stale, err := d.writer.Commit(d.Content)
	if err != nil {
		return err
	}
	for _, path := range stale {
		d.console.warn(path + " is not of this report")
	}
	var out strings.Builder
	if !r.run.Empty() {
		fmt.Fprintln(&out, r.table)
	}
	for _, finding := range d.Findings {
		fmt.Fprint(&out, "finding: ", finding.Title)
		if finding.Share.Known() {
			fmt.Fprintf(&out, " (%s of request time)", finding.Share.Percent())
		}
		fmt.Fprintf(&out, "\n  %s\n  Try: %s\n\n", printable(strings.Join(finding.Evidence, " ")), finding.Try)
	}
	fmt.Fprintln(&out, "wrote", filepath.Join(d.dir, report.PageFile))
	_, err = io.WriteString(stdout, out.String())
	return errors.Join(err, r.incomplete)
}

// webAddress does not repeat the text in its error, since that may hold a password.
func webAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("expected a URL that begins with http:// or https:// and a host")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, errors.New("the URL must have no user, password, query or fragment")
	}
	return address, nil
}

func listed(paths []string) string { return strings.Join(paths, ", ") }
