package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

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

func newSpanFile(ctx context.Context, path string, inputs []string, stdout io.Writer) (*spanFile, error) {
	if path == "-" {
		return &spanFile{name: "standard output", out: stdout}, nil
	}
	var file *outfile.File
	create := func() (err error) {
		file, err = outfile.Create(path, inputs)
		return err
	}
	var err error
	if info, absent := os.Stat(path); absent == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		err = unlessInterrupted(ctx, create) // Opening it waits for a reader.
	} else {
		err = create()
	}
	if err != nil {
		return nil, err
	}
	return &spanFile{name: path, out: file, file: file}, nil
}

// unlessInterrupted runs a call that a pipe can hold up for good, and leaves it behind once ctx is done.
func unlessInterrupted(ctx context.Context, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (f *spanFile) write(ctx context.Context, traces ptrace.Traces) error {
	if traces.SpanCount() == 0 {
		return nil
	}
	line, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	if err := unlessInterrupted(ctx, func() error { return f.writeLine(line) }); err != nil {
		return fmt.Errorf("writing %s: %w", f.name, err)
	}
	f.spans += traces.SpanCount()
	return nil
}

// writeLine leaves nothing in the buffer, so that close does not wait for a pipe.
func (f *spanFile) writeLine(line []byte) error {
	_, err := f.out.Write(line)
	if err == nil {
		_, err = io.WriteString(f.out, "\n") // Appending it would copy megabytes.
	}
	if err == nil && f.file != nil {
		err = f.file.Flush()
	}
	return err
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
