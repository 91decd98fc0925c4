package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
)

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
