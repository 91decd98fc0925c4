package main

import (
	"context"
	"os"
	"runtime/debug"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/summary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// loadedRecording is what report and compare keep of their input.
type loadedRecording struct {
	*records.Recording
	table *summary.Summary
	runs  []servingtracereceiver.Run
	// warnings is what the reader of a result must know. They have been printed.
	warnings []string
	// incomplete is the error to end with, once the result is out.
	incomplete error
}

// collect reads the recordings under paths. If also is not nil, it gets the spans too.
func (in *input) collect(
	ctx context.Context, paths []string, console *console, also func(ptrace.Traces) error,
) (loadedRecording, error) {
	if os.Getenv("GOGC") == "" {
		// Nearly all of the heap is records that stay, and by default Go would take as much again.
		debug.SetGCPercent(40)
	}
	var collector records.Collector
	table := summary.New(in.breakdown)
	reader := records.NewReader(table.Consumer(), collector.Consumer())
	reading, err := in.read(ctx, paths, console, func(_ context.Context, traces ptrace.Traces) error {
		reader.Add(traces)
		if also == nil {
			return nil
		}
		return also(traces)
	})
	reader.Close()
	table.SetInput(reading.Account)
	table.SetWindow(reading.window)
	r := loadedRecording{
		Recording: collector.Finish(), table: table, runs: reading.Runs,
		warnings: table.Warnings(), incomplete: incomplete(reading),
	}
	r.Window = reading.window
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
	if err == nil && r.Empty() && (!in.expertsSuffice || len(r.Experts) == 0) {
		err = in.emptyError(paths)
	}
	return r, err
}
