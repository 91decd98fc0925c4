package main

import (
	"context"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/summary"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/heap"
)

// loaded is what a command that keeps a recording learns besides.
type loaded struct {
	table  *summary.Summary
	window records.Window
	// warnings is what the reader of a result must know. They have been printed.
	warnings []string
	// incomplete is the error to end with, once the result is out.
	incomplete error
}

// loadedRecording has all of the records too.
type loadedRecording struct {
	*records.Recording
	loaded
}

// collect reads the recordings under paths. If also is not nil, it gets the spans too.
func (in *input) collect(
	ctx context.Context, paths []string, console *console, also func(ptrace.Traces) error,
) (r loadedRecording, err error) {
	var collector records.Collector
	r.loaded, err = in.load(ctx, paths, console, collector.Consumer(), also)
	r.Recording = collector.Finish()
	r.Window = r.window
	if err == nil && r.Empty() && (!in.expertsSuffice || len(r.Experts) == 0) {
		err = in.emptyError(paths)
	}
	return r, err
}

// load is collect for any keeper of the records.
func (in *input) load(
	ctx context.Context, paths []string, console *console, keeper records.Consumer, also func(ptrace.Traces) error,
) (loaded, error) {
	heap.Keep()
	if also == nil {
		in.omit = forRecords
	}
	table := summary.New(in.breakdown)
	reader := records.NewReader(table.Consumer(), keeper)
	reading, err := in.read(ctx, paths, console, func(_ context.Context, traces ptrace.Traces) error {
		reader.Add(traces)
		if also == nil {
			return nil
		}
		return also(traces)
	})
	reader.Close(reading.window)
	table.SetInput(reading.Account)
	table.SetWindow(reading.window)
	r := loaded{
		table: table, window: reading.window,
		warnings: table.Warnings(), incomplete: incomplete(reading),
	}
	for _, warning := range r.warnings {
		console.warn(warning)
	}
	r.warnings = append(reading.Account.Warnings(), r.warnings...)
	if reading.RowsSkipped > 0 {
		r.warnings = append(r.warnings, "skipped "+plural(int(reading.RowsSkipped), "row")+" that could not be read")
	}
	if r.incomplete != nil {
		r.warnings = append(r.warnings, r.incomplete.Error())
	}
	return r, err
}
