package main

import (
	"context"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/outfile"
)

// spanFile writes OTLP/JSON, one object a line.
type spanFile struct {
	name  string
	out   io.Writer
	file  *outfile.File // nil for standard output
	spans int
}

func newSpanFile(path string, inputs []string, stdout io.Writer) (*spanFile, error) {
	if path == "-" {
		return &spanFile{name: "standard output", out: stdout}, nil
	}
	file, err := outfile.Create(path, inputs)
	return &spanFile{name: path, out: file, file: file}, err
}

func (f *spanFile) write(_ context.Context, traces ptrace.Traces) error {
	if traces.SpanCount() == 0 {
		return nil
	}
	line, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	if _, err = f.out.Write(line); err == nil {
		_, err = io.WriteString(f.out, "\n") // Appending it would copy megabytes.
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", f.name, err)
	}
	f.spans += traces.SpanCount()
	return nil
}

func (f *spanFile) close(_ context.Context, how ending) (where string, err error) {
	name := f.name
	switch {
	case f.file == nil:
	case how == failed:
		f.file.Discard()
	case how == partial && f.file.Replaces():
		name, err = f.file.CommitBeside(".partial")
		name += ", and left " + f.name + " as it was"
	default:
		err = f.file.Commit()
	}
	return fmt.Sprintf("wrote %s to %s", plural(f.spans, "span"), name), err
}
