package servingtraceexporter

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/metadata"
	"github.com/servingtrace/servingtrace/internal/bounded"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// NewFactory returns the factory of the serving_trace exporter.
func NewFactory() exporter.Factory {
	traces := exporter.WithTraces(createTraces, metadata.TracesStability)
	return exporter.NewFactory(metadata.Type, createDefaultConfig, traces)
}

func createDefaultConfig() component.Config {
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval, retry.MaxInterval = 250*time.Millisecond, 3*time.Second
	retry.MaxElapsedTime = 0 // Never give up: unsent rows wait in the engine's files.
	return &Config{
		TLS:     configtls.NewDefaultClientConfig(),
		Steps:   stepfilter.All,
		MaxRate: DefaultMaxRate,
		Retry:   retry,
		Queue:   metadata.NewDefaultSendingQueueConfig(),
	}
}

func createTraces(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
	return NewWatched(ctx, settings, config.(*Config), nil)
}

// NewWatched returns an exporter for a finished recording, unless watcher is nil. It paces
// every span, since none is live, and fails with ErrTooOld where the collector's drops spans.
func NewWatched(
	ctx context.Context, settings exporter.Settings, config *Config, watcher Watcher,
) (exporter.Traces, error) {
	settings.Logger = bounded.Logger(settings.Logger)
	resolved, err := config.resolve()
	if err != nil {
		return nil, err
	}
	e, err := newExporter(ctx, settings, resolved, watcher)
	if err != nil {
		return nil, err
	}
	return exporterhelper.NewTraces(ctx, settings, config, e.push,
		exporterhelper.WithCapabilities(consumer.Capabilities{}),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // One push can make many requests, each with its own timeout.
		exporterhelper.WithRetry(resolved.Retry),
		exporterhelper.WithQueue(resolved.Queue),
		exporterhelper.WithStart(e.start),
		exporterhelper.WithShutdown(e.shutdown),
	)
}
