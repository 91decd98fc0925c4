package servingtraceexporter

import (
	"context"
	"strings"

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
)

// transport sends one request, with no queue and no retry.
type transport interface {
	component.Component
	ConsumeTraces(context.Context, ptrace.Traces) error
}

func newTransport(ctx context.Context, settings exporter.Settings, config *Config, refused func()) (transport, error) {
	// The outer exporter counts and logs failures. Only the warning of a partial success is the inner one's.
	settings.MeterProvider = metricnoop.NewMeterProvider()
	settings.Logger = settings.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		if warnings, err := zapcore.NewIncreaseLevelCore(core, zap.LevelEnablerFunc(func(l zapcore.Level) bool { return l == zap.WarnLevel })); err == nil {
			return warnings
		}
		return zapcore.NewNopCore()
	}), zap.Hooks(func(entry zapcore.Entry) error {
		// The wrapped exporters tell of it in no other way.
		if strings.HasPrefix(entry.Message, "Partial success") {
			refused()
		}
		return nil
	}))
	noQueue := configoptional.None[exporterhelper.QueueBatchConfig]()

	switch config.Protocol {
	case ProtocolJaeger:
		return jaeger.NewClient(config.grpcClient(), settings.TelemetrySettings), nil
	case ProtocolHTTP:
		factory := otlphttpexporter.NewFactory()
		inner := factory.CreateDefaultConfig().(*otlphttpexporter.Config)
		inner.QueueConfig, inner.RetryConfig.Enabled, inner.TracesEndpoint = noQueue, false, config.tracesURL
		client := &inner.ClientConfig
		client.Headers, client.TLS, client.Auth, client.Compression = config.Headers, config.TLS, config.Auth, config.Compression
		client.Timeout = 0
		settings.ID = component.NewID(factory.Type())
		return factory.CreateTraces(ctx, settings, inner)
	default:
		factory := otlpexporter.NewFactory()
		inner := factory.CreateDefaultConfig().(*otlpexporter.Config)
		inner.QueueConfig, inner.RetryConfig.Enabled, inner.TimeoutConfig.Timeout = noQueue, false, 0
		inner.ClientConfig = config.grpcClient()
		settings.ID = component.NewID(factory.Type())
		return factory.CreateTraces(ctx, settings, inner)
	}
}

func (c *Config) grpcClient() configgrpc.ClientConfig {
	client := configgrpc.NewDefaultClientConfig()
	client.Endpoint, client.Headers, client.TLS, client.Auth, client.Compression = c.Endpoint, c.Headers, c.TLS, c.Auth, c.Compression
	client.WriteBufferSize = 512 << 10
	client.Keepalive = configoptional.None[configgrpc.KeepaliveClientConfig]()
	return client
}
