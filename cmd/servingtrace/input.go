package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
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
	// keep, unless it is nil, selects the spans that count.
	keep func(ptrace.Traces) ptrace.Traces
}

func (in *input) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&in.serviceName, "service-name", os.Getenv("OTEL_SERVICE_NAME"), "service.name of the spans (default: the engine)")
	flags.StringVar(&in.instance, "instance", "", "treat the newest run of every host as one engine with this `name`")
	flags.StringToStringVar(&in.clockOffsets, "clock-offset", nil, "add a duration to one host's times, as `HOST=-12ms`")
	flags.StringToStringVar(&in.roles, "role", nil, "say which side of a disaggregated vLLM a host is, as `HOST=prefill` or HOST=decode")
	flags.StringSliceVar(&in.spanAttributes, "span-attribute", nil, "keep the attribute with this `name` on custom spans")
}

// read gives the spans of the recordings under paths to sink.
func (in *input) read(ctx context.Context, paths []string, console *console, sink consumer.ConsumeTracesFunc) (servingtracereceiver.Reading, error) {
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
			return servingtracereceiver.Reading{}, fmt.Errorf("--clock-offset: %w", err)
		}
		job.Receiver.ClockOffsets[host] = offset
	}
	job.Once.ShiftToNow = in.shiftToNow
	job.Once.Stdin = os.Stdin
	job.Once.Progress = func(r servingtracereceiver.Reading) {
		console.progress("reading %d files: %.0f%%", r.Files, 100*r.Done)
	}
	reading, err := job.Run(ctx, func(ctx context.Context, traces ptrace.Traces) error {
		if in.keep != nil {
			traces = in.keep(traces)
		}
		return sink(ctx, traces)
	})
	console.clear()
	if errors.Is(err, servingtracereceiver.ErrNoRecording) {
		err = fmt.Errorf("%w in %s; expected %s", err, listed(paths), servingtracereceiver.DescribeInputs())
	}
	if reading.RowsSkipped > 0 {
		console.warn("skipped " + plural(int(reading.RowsSkipped), "row"))
	}
	return reading, err
}

// incomplete returns an error if a file that should have been read was not.
func incomplete(reading servingtracereceiver.Reading) error {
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
