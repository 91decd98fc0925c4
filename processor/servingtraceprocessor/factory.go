package servingtraceprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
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
		MaxStalls:       3,
		SenderWait:      10 * time.Second,
		ShutdownTimeout: 10 * time.Second,
	}
}

func createTraces(_ context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	return newProcessor(settings, config.(*Config), next, false)
}

// Offline is a processor for a single reading.
type Offline interface {
	processor.Traces
	// Account says, after Shutdown, what the recording lacked. Each of its gaps was logged.
	Account() account.Statement
	// InFlight lists the requests of one instance, or with "" of all, that have no spans yet.
	// It must not be called by the next consumer.
	InFlight(instance string) []InFlight
}

// NewOffline returns a processor for a single reading.
// It must be given all llm_request spans first, and makes requests their children.
func NewOffline(settings processor.Settings, config *Config, next consumer.Traces) (Offline, error) {
	p, err := newProcessor(settings, config, next, true)
	return offlineProcessor{p}, err
}

// offlineProcessor can be given its events unencoded.
type offlineProcessor struct{ *traceProcessor }

// ConsumeEvents implements event.Consumer.
func (p offlineProcessor) ConsumeEvents(ctx context.Context, batch *event.Batch) error {
	if err := p.inTurn(ctx, func() error { return p.consumeBatch(ctx, batch) }); err != nil {
		return err
	}
	return p.settlePassed(ctx)
}
