package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/advise"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
)

// reportBuilder gathers the content of a report, then writes it and prints its findings.
type reportBuilder struct {
	page.Content
	dir     string
	writer  *report.Writer
	console *console
}

// newBuilder checks the flags before any long work. The caller must discard the builder's writer.
func (o *reportOptions) newBuilder(paths []string, console *console) (b *reportBuilder, err error) {
	if o.out == "" {
		return nil, errors.New("--out is needed: the folder to write the report into")
	}
	b = &reportBuilder{Content: page.Content{Title: listed(paths)}, dir: o.out, console: console}
	if o.jaeger != "" {
		if b.Jaeger, err = webAddress(o.jaeger); err != nil {
			return nil, fmt.Errorf("--jaeger: %w", err)
		}
	}
	if b.writer, err = report.NewWriter(o.out, paths, !o.noPerfetto); err != nil {
		return nil, fmt.Errorf("%s: %w", o.outFlag, err)
	}
	b.writer.MaxTimelineBytes = int(o.perfettoMB) * 1e6
	return b, nil
}

func (b *reportBuilder) warn(text string) {
	b.console.warn(text)
	b.Warnings = append(b.Warnings, text)
}

func (b *reportBuilder) finish(ctx context.Context, r loadedRecording, stdout io.Writer) error {
	b.Recording = r.Recording
	b.Findings = findings.Of(r.Recording, b.IsSweep)
	if !b.IsSweep {
		advise.Quantify(r.Recording, b.Findings)
	}
	if !b.IsSweep {
		b.Incidents = incidents.Of(r.Recording)
	}
	b.Warnings = append(b.Warnings, r.warnings...)
	if r.table != nil {
		b.Input, b.SLO, b.Groups = r.table.Account(), r.table.SLO(), r.table.Groups()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	stale, err := b.writer.Commit(b.Content)
	if err != nil {
		return err
	}
	for _, path := range stale {
		b.console.warn(path + " is not of this report")
	}
	if note := b.writer.TimelineNote(); note != "" {
		b.console.warn(note + ". For more, report on a shorter time or raise --perfetto-mb")
	}
	var out strings.Builder
	if !r.Empty() {
		fmt.Fprintln(&out, r.table)
	}
	out.WriteString(findingsText(b.Findings))
	for _, incident := range b.ShownIncidents() {
		fmt.Fprintf(&out, "incident: %s to %s: %s\n  %s\n\n", b.Clock(incident.Start.UnixNano()), b.Clock(incident.End.UnixNano()),
			incident.Title, printable(strings.Join(incident.Evidence, " ")))
	}
	fmt.Fprintln(&out, "wrote", filepath.Join(b.dir, report.PageFile))
	_, err = io.WriteString(stdout, out.String())
	return errors.Join(err, r.incomplete)
}
