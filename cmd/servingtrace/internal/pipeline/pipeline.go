// Package pipeline runs the receiver and the processor in one process.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/handoff"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// Job is one reading of a recording.
type Job struct {
	Receiver  *servingtracereceiver.Config
	Processor *servingtraceprocessor.Config
	Once      servingtracereceiver.Once
	// Choose, if set, narrows the job to the requests and steps that begin in a part of the recording.
	Choose func(servingtracereceiver.Survey) (servingtracereceiver.Part, error)
	// Unnarrowed, if set with Choose, sees all spans that are derived on the way, and how far they were moved.
	Unnarrowed func(_ ptrace.Traces, shift int64)
	Logger     *zap.Logger
}

// NewJob returns a job with the components' defaults.
func NewJob(paths ...string) Job {
	job := Job{
		Receiver:  servingtracereceiver.NewFactory().CreateDefaultConfig().(*servingtracereceiver.Config),
		Processor: servingtraceprocessor.NewFactory().CreateDefaultConfig().(*servingtraceprocessor.Config),
		Logger:    zap.NewNop(),
	}
	job.Receiver.Paths = paths
	return job
}

// Run gives the derived spans to sink, which must not change them. The sink works on one batch at a time,
// beside the reading of the next, and not after Run has returned.
func (j Job) Run(ctx context.Context, sink consumer.ConsumeTracesFunc) (servingtracereceiver.Reading, error) {
	sending, stop := context.WithCancel(ctx)
	defer stop()
	var line handoff.Line
	// The sink gets the job's context, since that of a call ends when the call returns.
	reading, err := j.read(ctx, func(_ context.Context, traces ptrace.Traces) error {
		return line.Start(func() error {
			if err := sending.Err(); err != nil {
				return err
			}
			return sink(sending, traces)
		})
	})
	if err != nil {
		stop()
	}
	return reading, cmp.Or(err, line.Wait())
}

func (j Job) read(ctx context.Context, sink consumer.ConsumeTracesFunc) (reading servingtracereceiver.Reading, err error) {
	var part narrowing
	if j.Choose != nil {
		sink = part.filter(sink, j.Unnarrowed)
	}
	deriver, err := j.startProcessor(ctx, sink)
	if err != nil {
		return reading, err
	}
	once := j.Once
	if j.Choose != nil {
		once = part.steer(once, j.Choose, deriver)
	}
	reading, err = servingtracereceiver.ReadOnce(ctx, j.receiverSettings(), j.Receiver, once, deriver)
	if err != nil {
		abandon(ctx, deriver)
		return reading, err
	}
	err = deriver.Shutdown(ctx)
	reading.Account.Merge(deriver.Account())
	return reading, err
}

// Watch follows live files from their last stretch of the given length on, until ctx is done. It gives the spans
// to sink, and calls caughtUp each time that it has read all that the files held.
func (j Job) Watch(
	ctx context.Context, last time.Duration, sink consumer.ConsumeTracesFunc,
	caughtUp func(servingtracereceiver.Watching, []servingtraceprocessor.InFlight),
) error {
	deriver, err := j.startProcessor(ctx, sink)
	if err != nil {
		return err
	}
	defer abandon(ctx, deriver)
	report := func(status servingtracereceiver.Watching) { caughtUp(status, deriver.InFlight("")) }
	return servingtracereceiver.Watch(ctx, j.receiverSettings(), j.Receiver, last, deriver, report)
}

// Follow gives sink the spans of live files from their beginning on, as a collector without storage does.
// The stop function sends the rest, and tells the processor that the recording ends there.
func (j Job) Follow(ctx context.Context, sink consumer.ConsumeTracesFunc) (stop func(context.Context) error, err error) {
	deriver, err := j.startProcessor(ctx, sink)
	if err != nil {
		return nil, err
	}
	config := *j.Receiver
	config.ShutdownTimeout = 24 * time.Hour // A paced backlog takes its time. The caller's context sets the limit.
	follower, err := servingtracereceiver.NewFactory().CreateTraces(ctx, j.receiverSettings(), &config, deriver)
	if err == nil {
		err = follower.Start(ctx, Host{})
	}
	if err != nil {
		abandon(ctx, deriver)
		return nil, err
	}
	return func(ctx context.Context) error {
		return errors.Join(follower.Shutdown(ctx), deriver.Shutdown(ctx), context.Cause(ctx))
	}, nil
}

var componentID = component.NewID(servingtraceprocessor.NewFactory().Type())

func (j Job) receiverSettings() receiver.Settings {
	return receiver.Settings{ID: componentID, TelemetrySettings: Telemetry(j.Logger)}
}

func (j Job) startProcessor(ctx context.Context, sink consumer.ConsumeTracesFunc) (servingtraceprocessor.Offline, error) {
	if err := errors.Join(confmap.Validate(j.Receiver), confmap.Validate(j.Processor)); err != nil {
		return nil, err
	}
	next, err := consumer.NewTraces(sink)
	if err != nil {
		return nil, err
	}
	settings := processor.Settings{ID: componentID, TelemetrySettings: Telemetry(j.Logger)}
	deriver, err := servingtraceprocessor.NewOffline(settings, j.Processor, next)
	if err != nil {
		return nil, err
	}
	return deriver, deriver.Start(ctx, Host{})
}

// abandon only ends the send under way. A usual shutdown would pass off the open requests as unfinished.
func abandon(ctx context.Context, deriver component.Component) {
	done, cancel := context.WithCancel(ctx)
	cancel()
	_ = deriver.Shutdown(done)
}

// Telemetry returns settings that keep only the log.
func Telemetry(logger *zap.Logger) component.TelemetrySettings {
	return component.TelemetrySettings{
		Logger: logger, MeterProvider: metricnoop.NewMeterProvider(), TracerProvider: tracenoop.NewTracerProvider(), Resource: pcommon.NewResource(),
	}
}

// Host is a host without extensions.
type Host struct{}

// GetExtensions implements component.Host.
func (Host) GetExtensions() map[component.ID]component.Component { return nil }
