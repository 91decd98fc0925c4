package servingtraceexporter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/delivery"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter/internal/metadata"
	"github.com/servingtrace/servingtrace/internal/health"
	"github.com/servingtrace/servingtrace/internal/upstream"
)

const (
	// jaegerRequestSpans stays well below the 2,000 spans of Jaeger 1's queue, which
	// drops what does not fit and acknowledges it all the same.
	jaegerRequestSpans = 500
	// oldAge is how far back Jaeger's search looks by default, and the age from which Dynatrace drops a span.
	oldAge = time.Hour
)

// ErrTooOld ends an export that a Watcher watches, if the back end refuses spans for their age.
var ErrTooOld = delivery.ErrTooOld

// Watcher follows the export of a finished recording.
type Watcher interface {
	// Old is called once, before the first spans go out that back ends may hide or drop for their age.
	Old(age time.Duration)
	// Accepted is called for each request that the back end acknowledges.
	Accepted()
	// Rejected is called when the back end rejects some spans and takes the rest, which is no error.
	Rejected(spans int)
	// Pacing is called before a wait for max_rate, and Throttled before one that the back end asked for.
	Pacing(wait time.Duration)
	Throttled(wait time.Duration)
}

// logWatcher is the collector's Watcher.
type logWatcher struct{ logger *zap.Logger }

func (w logWatcher) Old(age time.Duration) {
	w.logger.Info("Sending old spans, which a back end may drop or hide from its search", zap.Duration("age", age))
}
func (logWatcher) Accepted()               {}
func (logWatcher) Rejected(int)            {}
func (logWatcher) Pacing(time.Duration)    {}
func (logWatcher) Throttled(time.Duration) {}

type traceExporter struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	transport transport
	sender    *delivery.Sender
	health    *health.Reporter
	watcher   Watcher
	redactor  redactor

	// rejection is the latest loss of spans that the status does not show yet.
	rejection atomic.Pointer[error]
	// These say each thing once, since a back end that answers so will do so every time.
	toldOld, toldUnreadable, toldWarning sync.Once
}

// newExporter takes a nil watcher in the collector.
func newExporter(
	ctx context.Context, settings exporter.Settings, config *Config, watcher Watcher,
) (*traceExporter, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	e := &traceExporter{
		config: config, logger: settings.Logger, telemetry: telemetry, watcher: watcher, redactor: newRedactor(config),
	}
	finished := watcher != nil
	if !finished {
		e.watcher = logWatcher{settings.Logger}
	}
	e.transport = newTransport(ctx, settings, config, e.partialSuccess)
	e.sender = &delivery.Sender{
		Send: e.send, Dropped: e.dropped, Accepted: e.watcher.Accepted, Pacing: e.watcher.Pacing,
		Pacer: delivery.Pacer{Rate: config.MaxRate, AllBacklog: finished}, StopAtOld: finished,
	}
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
	if e.config.headersWithheld {
		e.logger.Warn("OTEL_EXPORTER_OTLP_HEADERS is not sent, since OTEL_EXPORTER_OTLP_ENDPOINT names another back end")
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
	if age := time.Since(delivery.Oldest(traces)); age > oldAge {
		e.toldOld.Do(func() { e.watcher.Old(age.Round(time.Minute)) })
	}
	err := e.sender.Deliver(ctx, traces)
	if err != nil && (ctx.Err() != nil || errors.Is(err, ErrTooOld)) {
		return err // It will not be tried again, and the caller says why.
	}
	if rejection := e.rejection.Swap(nil); rejection != nil && err == nil {
		e.health.Show(*rejection)
		return nil
	}
	e.health.Observe(err)
	if wait := upstream.RetryAfter(err); wait > 0 {
		e.watcher.Throttled(wait)
	}
	return err
}

func (e *traceExporter) send(ctx context.Context, traces ptrace.Traces) error {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	err := e.transport.ConsumeTraces(ctx, traces)
	if err == nil {
		return nil
	}
	err = redactedError{text: e.redactor.text(err.Error()), cause: err}
	if upstream.IsUnreadableSuccess(err) {
		e.toldUnreadable.Do(func() {
			e.logger.Warn("The back end acknowledges spans with an answer that is not OTLP; they count as delivered")
		})
		return nil
	}
	return err
}

func (e *traceExporter) partialSuccess(rejected int, message string) {
	message = e.redactor.text(message)
	if rejected <= 0 {
		e.toldWarning.Do(func() { e.logger.Warn("The back end took all spans, and warns", zap.String("that", message)) })
		return
	}
	e.dropped(context.Background(), rejected, fmt.Errorf("partial success: %q", message))
}

func (e *traceExporter) dropped(ctx context.Context, spans int, cause error) {
	e.watcher.Rejected(spans)
	e.rejection.Store(new(fmt.Errorf("the back end rejected %d spans: %w", spans, cause)))
	e.telemetry.ServingTraceSpansRejected.Add(ctx, int64(spans))
	e.logger.Error("The back end rejected spans; they are dropped", zap.Int("spans", spans), zap.Error(cause))
}
