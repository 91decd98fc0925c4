// Package pipeline runs the receiver and the processor once, in one process.
package pipeline

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// Job is one reading of a recording.
type Job struct {
	Receiver *servingtracereceiver.Config
	Once     servingtracereceiver.Once
	Logger   *zap.Logger
}

// NewJob returns a job with the components' defaults.
func NewJob(paths ...string) Job {
	config := servingtracereceiver.NewFactory().CreateDefaultConfig().(*servingtracereceiver.Config)
	config.Paths = paths
	return Job{Receiver: config, Logger: zap.NewNop()}
}

// Run gives the derived spans to sink, which must not change them. The sink is not called after Run has returned.
func (j Job) Run(ctx context.Context, sink consumer.ConsumeTracesFunc) (reading servingtracereceiver.Reading, err error) {
	if err := confmap.Validate(j.Receiver); err != nil {
		return reading, err
	}
	next, err := consumer.NewTraces(sink)
	if err != nil {
		return reading, err
	}
	id, telemetry := component.NewID(servingtraceprocessor.NewFactory().Type()), Telemetry(j.Logger)
	deriver, err := servingtraceprocessor.NewOffline(processor.Settings{ID: id, TelemetrySettings: telemetry}, next)
	if err != nil {
		return reading, err
	}
	if err := deriver.Start(ctx, Host{}); err != nil {
		return reading, err
	}
	reading, err = servingtracereceiver.ReadOnce(ctx, receiver.Settings{ID: id, TelemetrySettings: telemetry}, j.Receiver, j.Once, deriver)
	if err != nil {
		// With its context done, the shutdown only ends the send under way. A usual one
		// would pass off the open requests as unfinished.
		done, cancel := context.WithCancel(ctx)
		cancel()
		_ = deriver.Shutdown(done)
		return reading, err
	}
	err = deriver.Shutdown(ctx)
	reading.Account.Merge(deriver.Account())
	return reading, err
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
