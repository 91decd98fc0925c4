package servingtraceexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/delivery"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/metadata"
	"github.com/servingtrace/servingtrace/internal/health"
)

// jaegerRequestSpans stays well below the 2,000 spans of Jaeger 1's queue, which
// drops what does not fit and acknowledges it all the same.
const jaegerRequestSpans = 500

type traceExporter struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	transport transport
	sender    *delivery.Sender
	health    *health.Reporter
	// onRejected is called when the back end rejects some spans and takes the rest.
	onRejected func()
}

func newExporter(
	ctx context.Context, settings exporter.Settings, config *Config, onRejected func(),
) (*traceExporter, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	e := &traceExporter{config: config, logger: settings.Logger, telemetry: telemetry, onRejected: onRejected}
	ctx = context.WithoutCancel(ctx) // The redialer creates transports long after this call.
	e.transport = &redialer{create: func() (transport, error) { return newTransport(ctx, settings, config, onRejected) }}
	e.sender = &delivery.Sender{Send: e.send, Dropped: e.dropped}
	if config.Protocol == ProtocolJaeger {
		e.sender.MaxSpans = jaegerRequestSpans
	}
	return e, nil
}

func (e *traceExporter) start(ctx context.Context, host component.Host) error {
	e.health = &health.Reporter{
		Host: host, Logger: e.logger,
		Failing: "The back end does not take spans; trying again", Recovered: "The back end takes spans again",
	}
	return e.transport.Start(ctx, host)
}

func (e *traceExporter) shutdown(ctx context.Context) error {
	e.telemetry.Shutdown()
	return e.transport.Shutdown(ctx)
}

func (e *traceExporter) push(ctx context.Context, traces ptrace.Traces) error {
	traces = e.config.Steps.Apply(traces)
	if traces.SpanCount() == 0 {
		return nil
	}
	err := e.sender.Deliver(ctx, traces)
	e.health.Observe(err)
	return err
}

func (e *traceExporter) send(ctx context.Context, traces ptrace.Traces) error {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	if err := e.transport.ConsumeTraces(ctx, traces); err != nil {
		return redactedError{err}
	}
	return nil
}

func (e *traceExporter) dropped(ctx context.Context, spans int, cause error) {
	e.onRejected()
	e.telemetry.ServingTraceSpansRejected.Add(ctx, int64(spans))
	e.logger.Error("The back end rejected spans; they are dropped", zap.Int("spans", spans), zap.Error(cause))
}
