package servingtraceexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/configmiddleware"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/jaeger"
	"github.com/servingtrace/servingtrace/internal/upstream"
)

// transport sends one request, with no queue and no retry.
type transport interface {
	component.Component
	ConsumeTraces(context.Context, ptrace.Traces) error
}

// newTransport calls onPartial for each partial success.
func newTransport(
	ctx context.Context, settings exporter.Settings, config *Config, onPartial func(rejected int, message string),
) transport {
	ctx = context.WithoutCancel(ctx) // The redialer creates transports long after this call.
	// The outer exporter counts spans and logs failures. The wrapped one would do so again, with its URL.
	settings.MeterProvider = metricnoop.NewMeterProvider()
	settings.TracerProvider = tracenoop.NewTracerProvider()
	settings.Logger = upstream.PartialSuccessLogger(onPartial)

	overHTTP := &redialer{create: func() (transport, error) { return newHTTPTransport(ctx, settings, config) }}
	overGRPC := &redialer{create: func() (transport, error) {
		if config.Protocol == ProtocolJaeger {
			return jaeger.NewClient(config.grpcClient(), settings.TelemetrySettings), nil
		}
		return newGRPCTransport(ctx, settings, config)
	}}
	switch {
	case config.Protocol == ProtocolHTTP, config.Protocol == ProtocolHTTPJSON:
		return overHTTP
	case config.orHTTP:
		return &negotiator{grpc: overGRPC, http: overHTTP}
	}
	return overGRPC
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
	inner.ClientConfig.Middlewares = []configmiddleware.Config{{ID: answerCheckID}}
	if config.Protocol == ProtocolHTTPJSON {
		inner.Encoding = otlphttpexporter.EncodingJSON
	}
	created, err := factory.CreateTraces(ctx, settings, inner)
	return checkedTransport{created}, err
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
