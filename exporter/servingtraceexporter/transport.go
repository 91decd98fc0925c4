package servingtraceexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/jaeger"
	"github.com/servingtrace/servingtrace/internal/upstream"
)

// transport sends one request, with no queue and no retry.
type transport interface {
	component.Component
	ConsumeTraces(context.Context, ptrace.Traces) error
}

func newTransport(ctx context.Context, settings exporter.Settings, config *Config, onRejected func()) (transport, error) {
	// The outer exporter counts spans and logs failures. The wrapped one must not do so again.
	settings.MeterProvider = metricnoop.NewMeterProvider()
	settings.Logger = settings.Logger.WithOptions(zap.WrapCore(onlyWarnings), zap.Hooks(func(entry zapcore.Entry) error {
		if upstream.IsPartialSuccess(entry) {
			onRejected()
		}
		return nil
	}))

	switch config.Protocol {
	case ProtocolJaeger:
		return jaeger.NewClient(config.grpcClient(), settings.TelemetrySettings), nil
	case ProtocolHTTP:
		return newHTTPTransport(ctx, settings, config)
	default:
		return newGRPCTransport(ctx, settings, config)
	}
}

// onlyWarnings lets through the warning of a partial success, and no errors.
func onlyWarnings(core zapcore.Core) zapcore.Core {
	isWarning := zap.LevelEnablerFunc(func(level zapcore.Level) bool { return level == zap.WarnLevel })
	warnings, err := zapcore.NewIncreaseLevelCore(core, isWarning)
	if err != nil { // The log's level is above warnings.
		return zapcore.NewNopCore()
	}
	return warnings
}

func newHTTPTransport(ctx context.Context, settings exporter.Settings, config *Config) (transport, error) {
	factory := otlphttpexporter.NewFactory()
	settings.ID = component.NewID(factory.Type())

	inner := factory.CreateDefaultConfig().(*otlphttpexporter.Config)
	inner.QueueConfig = configoptional.None[exporterhelper.QueueBatchConfig]()
	inner.RetryConfig.Enabled = false
	inner.TracesEndpoint = config.tracesURL
	inner.ClientConfig.Timeout = 0 // The context has the deadline.
	inner.ClientConfig.Headers = config.Headers
	inner.ClientConfig.TLS = config.TLS
	inner.ClientConfig.Auth = config.Auth
	inner.ClientConfig.Compression = config.Compression
	return factory.CreateTraces(ctx, settings, inner)
}

func newGRPCTransport(ctx context.Context, settings exporter.Settings, config *Config) (transport, error) {
	factory := otlpexporter.NewFactory()
	settings.ID = component.NewID(factory.Type())

	inner := factory.CreateDefaultConfig().(*otlpexporter.Config)
	inner.QueueConfig = configoptional.None[exporterhelper.QueueBatchConfig]()
	inner.RetryConfig.Enabled = false
	inner.TimeoutConfig.Timeout = 0 // The context has the deadline.
	inner.ClientConfig = config.grpcClient()
	return factory.CreateTraces(ctx, settings, inner)
}

func (c *Config) grpcClient() configgrpc.ClientConfig {
	client := configgrpc.NewDefaultClientConfig()
	client.Endpoint = c.Endpoint
	client.Headers = c.Headers
	client.TLS = c.TLS
	client.Auth = c.Auth
	client.Compression = c.Compression
	client.WriteBufferSize = 512 << 10
	client.Keepalive = configoptional.None[configgrpc.KeepaliveClientConfig]()
	return client
}
