package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/summary"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/window"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// input holds the flags that say how to read a recording.
type input struct {
	serviceName    string
	instance       string
	clockOffsets   map[string]string
	roles          map[string]string
	spanAttributes []string
	shiftToNow     bool
	// expertsSuffice is whether a recording of nothing but expert load is of use.
	expertsSuffice bool
	// maxStalls, unless it is nil, replaces the processor's default.
	maxStalls *int
	// omit is what the command has no use for.
	omit      servingtraceprocessor.Omit
	selection window.Selection
	breakdown summary.Breakdown
	// narrow, unless it is nil, may choose another part to read than the one selected.
	narrow func(servingtracereceiver.Survey, servingtracereceiver.Part) (servingtracereceiver.Part, error)
	// keep, unless it is nil, selects the spans that count.
	keep func(ptrace.Traces) ptrace.Traces
}

// What a command can omit, by where its spans go.
var (
	forTimeline = servingtraceprocessor.Omit{Links: true}
	forRecords  = servingtraceprocessor.Omit{Links: true, Notes: true}
	forFindings = servingtraceprocessor.Omit{Links: true, Notes: true, MinorStages: true}
)

func (in *input) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&in.serviceName, "service-name", os.Getenv("OTEL_SERVICE_NAME"), "service.name of the spans (default: the engine)")
	flags.StringVar(&in.instance, "instance", "", "treat the newest run of every host as one engine with this `name`")
	flags.StringToStringVar(&in.clockOffsets, "clock-offset", nil, "add a duration to one host's times, as `HOST=-12ms`")
	flags.StringToStringVar(&in.roles, "role", nil, "say which side of a disaggregated vLLM a host is, as `HOST=prefill` or HOST=decode")
	flags.StringSliceVar(&in.spanAttributes, "span-attribute", nil, "keep the attribute with this `name` on custom spans")
}

// partBatchRows is about ten seconds of a busy server. Up to two batches are read in vain after a part's end.
const partBatchRows = 1024

// reading is how the reading of a recording went.
type reading struct {
	servingtracereceiver.Reading
	// window has the recorded time that --from, --to or --last chose, and the runs.
	window records.Window
}

func (in *input) newJob(paths []string, console *console) (pipeline.Job, error) {
	job := pipeline.NewJob(paths...)
	job.Logger = console.logger()
	job.Receiver.ServiceName = in.serviceName
	job.Receiver.Instance = in.instance
	job.Receiver.SpanAttributes = in.spanAttributes
	job.Receiver.Roles = in.roles
	job.Receiver.ClockOffsets = map[string]time.Duration{}
	for host, text := range in.clockOffsets {
		offset, err := time.ParseDuration(text)
		if err != nil {
			return job, fmt.Errorf("--clock-offset: %w", err)
		}
		job.Receiver.ClockOffsets[host] = offset
	}
	job.Processor.Omit = in.omit
	if in.maxStalls != nil {
		job.Processor.MaxStalls = *in.maxStalls
	}
	return job, in.selection.Validate()
}

// read gives the spans of the recordings under paths to sink.
func (in *input) read(
	ctx context.Context, paths []string, console *console, sink consumer.ConsumeTracesFunc,
) (reading reading, err error) {
	job, err := in.newJob(paths, console)
	if err != nil {
		return reading, err
	}
	var chosen records.Interval
	window := &reading.window
	var unnarrowed *records.Reader
	job.Unnarrowed = func(traces ptrace.Traces, shift int64) {
		if chosen.End != 0 {
			window.Start, window.End = chosen.Start+shift, chosen.End+shift
		} else if in.narrow == nil {
			return // Whole runs were chosen.
		}
		if unnarrowed == nil {
			unnarrowed = window.NewReader(func(r *records.Request) bool { return in.breakdown.SLO.Judge(r).Met() })
		}
		unnarrowed.Add(traces)
	}
	if in.selection.IsSet() || in.narrow != nil {
		job.Receiver.BatchRows = partBatchRows
		job.Choose = func(survey servingtracereceiver.Survey) (servingtracereceiver.Part, error) {
			part, recorded, err := in.selection.Resolve(survey)
			chosen = recorded
			if err != nil || in.narrow == nil {
				return part, err
			}
			return in.narrow(survey, part)
		}
	}
	job.Once.ShiftToNow = in.shiftToNow
	job.Once.Stdin = os.Stdin
	job.Once.Progress = func(r servingtracereceiver.Reading) {
		console.progress("reading %d files: %.0f%%", r.Files, 100*r.Done)
	}
	reading.Reading, err = job.Run(ctx, func(ctx context.Context, traces ptrace.Traces) error {
		if in.keep != nil {
			traces = in.keep(traces)
		}
		return sink(ctx, traces)
	})
	console.clear()
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err) // After Ctrl-C, any other error is only its effect.
	}
	window.Runs, window.HasSpanFiles = runsOf(reading.Reading), reading.HasSpanFiles
	if unnarrowed != nil {
		unnarrowed.Close(*window)
	}
	if errors.Is(err, servingtracereceiver.ErrNoRecording) {
		err = fmt.Errorf("%w in %s; expected %s", err, listed(paths), servingtracereceiver.DescribeInputs())
	}
	if reading.RowsSkipped > 0 {
		console.warn("skipped " + plural(int(reading.RowsSkipped), "row"))
	}
	return reading, err
}

// runsOf returns each host's runs, on the spans' clock.
func runsOf(reading servingtracereceiver.Reading) (runs []records.Run) {
	shift := int64(reading.Shift)
	for _, run := range reading.Runs {
		for _, host := range run.Hosts {
			runs = append(runs, records.Run{Host: host, From: run.From + shift, To: run.To + shift})
		}
	}
	return runs
}

// emptyError is for a reading that gave no spans.
func (in *input) emptyError(paths []string) error {
	if in.selection.IsSet() {
		return fmt.Errorf("no request and no step began in the chosen part of the recording in %s", listed(paths))
	}
	return fmt.Errorf("the recording in %s holds no request and no step", listed(paths))
}

// incomplete returns an error if a file that should have been read was not.
func incomplete(reading reading) error {
	if reading.FilesLost > 0 {
		return fmt.Errorf("the result is incomplete: could not read %s", plural(reading.FilesLost, "path"))
	}
	return nil
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

func listed(paths []string) string { return strings.Join(paths, ", ") }
