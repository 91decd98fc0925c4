// Package offline reads a finished recording through the receiver and the processor,
// for tests that cannot import the command line's pipeline.
package offline

import (
	"context"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/receiver/receivertest"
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
	job := Job{Logger: zap.NewNop()}
	job.Receiver = servingtracereceiver.NewFactory().CreateDefaultConfig().(*servingtracereceiver.Config)
	job.Receiver.Paths = paths
	return job
}

// Run gives the derived spans to sink.
func (j Job) Run(ctx context.Context, sink consumer.ConsumeTracesFunc) (servingtracereceiver.Reading, error) {
	receiving := receivertest.NewNopSettings(servingtracereceiver.NewFactory().Type())
	processing := processortest.NewNopSettings(servingtraceprocessor.NewFactory().Type())
	receiving.Logger, processing.Logger = j.Logger, j.Logger

	next, _ := consumer.NewTraces(sink) // It fails only for a nil sink.
	config := servingtraceprocessor.NewFactory().CreateDefaultConfig().(*servingtraceprocessor.Config)
	processor, err := servingtraceprocessor.NewOffline(processing, config, next)
	if err == nil {
		err = processor.Start(ctx, componenttest.NewNopHost())
	}
	if err != nil {
		return servingtracereceiver.Reading{}, err
	}
	reading, err := servingtracereceiver.ReadOnce(ctx, receiving, j.Receiver, j.Once, processor)
	if err != nil {
		return reading, err
	}
	return reading, processor.Shutdown(ctx)
}
