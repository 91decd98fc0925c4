package servingtraceprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/metadata"
)

// NewFactory returns the factory of the serving_trace processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig, processor.WithTraces(createTraces, metadata.TracesStability))
}

func createDefaultConfig() component.Config {
	return &Config{
		RequestTimeout:  5 * time.Minute,
		MaxOpenRequests: 50_000,
		SenderWait:      10 * time.Second,
		ShutdownTimeout: 10 * time.Second,
	}
}

func createTraces(_ context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	return newProcessor(settings, config.(*Config), next)
}
