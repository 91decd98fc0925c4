package servingtraceprocessor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/bounded"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/health"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/serverspan"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored/format2"
)

// traceProcessor does not use processorhelper, because it must know that its
// output was taken before it saves its state.
type traceProcessor struct {
	settings processor.Settings
	config   *Config
	next     consumer.Traces
	reporter *reporter
	health   *health.Reporter

	serverSpans *serverspan.Matcher
	// offline is whether every server span comes before the events of its request.
	offline bool
	// checkPlanned is whether a timer for checkServerSpans is running.
	checkPlanned atomic.Bool

	// turn is held while the fields below are used. It is a channel so that a caller can give up waiting.
	turn      chan struct{}
	store     *state.Store
	instances map[string]*instance.Instance
	// The state is never rolled back: what the outbox holds goes out before anything new is applied.
	outbox *outbox
	// unsaved names the instances that the store lags behind.
	unsaved map[string]bool
	// flowingSince is since when batches have come without a break, the last of them at lastBatch.
	lastBatch, flowingSince time.Time
	// events is reused from batch to batch.
	events  []event.Event
	stopped bool
}

func newProcessor(settings processor.Settings, config *Config, next consumer.Traces, offline bool) (*traceProcessor, error) {
	settings.Logger = bounded.Logger(settings.Logger)
	reporter, err := newReporter(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	reporter.offline = offline
	return &traceProcessor{
		settings: settings,
		config:   config,
		next:     next,
		reporter: reporter,
		health: &health.Reporter{
			Logger:    settings.Logger,
			Failing:   "The state cannot be saved; batches are refused meanwhile",
			Recovered: "The state is saved again",
		},
		serverSpans: serverspan.NewMatcher(offline),
		offline:     offline,
		turn:        make(chan struct{}, 1),
		instances:   map[string]*instance.Instance{},
		outbox:      newOutbox(next, reporter, !offline),
		unsaved:     map[string]bool{},
	}, nil
}

// Account implements Offline.
func (p *traceProcessor) Account() account.Statement { return p.reporter.ledger.Statement() }

func (p *traceProcessor) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: p.offline}
}

func (p *traceProcessor) Start(ctx context.Context, host component.Host) (err error) {
	p.health.Host = host
	owner := state.Owner{Kind: component.KindProcessor, ID: p.settings.ID, Logger: p.settings.Logger}
	if p.store, err = state.New(host, p.config.Storage, owner); err != nil {
		return err
	}
	if p.store == nil {
		p.settings.Logger.Info("No storage is set, so requests that are open at a shutdown go out as unfinished, and a crash loses them")
	}
	return p.store.Open(ctx, format2.Migrate, p.restore)
}

func (p *traceProcessor) restore(records map[string]state.Record) error {
	clear(p.instances)
	p.outbox.spans = ptrace.NewTraces()
	// A journal's batches were counted when they came.
	defer p.reporter.reset()
	p.serverSpans = serverspan.NewMatcher(p.offline)
	for name, record := range records {
		in, err := instance.Restore(record, p.environment(), p.outbox.spans)
		if err != nil {
			return err
		}
		p.instances[name] = in
	}
	return nil
}

func (p *traceProcessor) environment() instance.Environment {
	return instance.Environment{
		RequestTimeout:  p.config.RequestTimeout,
		MaxOpenRequests: p.config.MaxOpenRequests,
		MaxStalls:       p.config.MaxStalls,
		Omit:            p.config.Omit,
		SenderWait:      p.config.SenderWait,
		Journals:        p.store != nil,
		Tally:           &p.reporter.tally,
		Totals:          &p.reporter.totals,
		ServerSpans:     p.serverSpans,
	}
}

func (p *traceProcessor) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	batches, others := separate(traces)
	for _, rs := range batches {
		if err := p.inTurn(ctx, func() error { return p.consumeEncoded(ctx, rs) }); err != nil {
			return err
		}
	}
	if len(batches) == 0 || others.ResourceSpans().Len() > 0 {
		if err := p.forward(ctx, others); err != nil {
			return err
		}
	}
	return p.settlePassed(ctx)
}

// separate returns the event batches, and the rest. It changes nothing.
func separate(traces ptrace.Traces) (batches []ptrace.ResourceSpans, others ptrace.Traces) {
	for _, rs := range traces.ResourceSpans().All() {
		if event.IsBatch(rs) {
			batches = append(batches, rs)
		}
	}
	if len(batches) == 0 {
		return nil, traces
	}
	others = ptrace.NewTraces()
	for _, rs := range traces.ResourceSpans().All() {
		if !event.IsBatch(rs) {
			rs.CopyTo(others.ResourceSpans().AppendEmpty())
		}
	}
	return batches, others
}

// Shutdown sends what is open as unfinished, unless it is stored for the next start. With a
// context that is already done it sends nothing. Either way no send outlives it.
func (p *traceProcessor) Shutdown(ctx context.Context) error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	defer p.reporter.shutdown()
	defer p.reporter.finish(ctx)
	defer p.outbox.close()
	p.stopped = true
	// If the outbox is blocked, the receiver has just spent its timeout on this back end, and kept its cursors.
	if p.outbox.blocked || ctx.Err() != nil {
		return errors.Join(ctx.Err(), p.store.Close(ctx))
	}
	limited, cancel := context.WithTimeout(ctx, p.config.ShutdownTimeout)
	defer cancel()
	if p.offline {
		limited = ctx // All phases of the server spans are still to be sent.
	}
	return errors.Join(p.drain(limited), p.store.Close(ctx))
}

func (p *traceProcessor) drain(ctx context.Context) error {
	if p.store == nil {
		for _, name := range slices.Sorted(maps.Keys(p.instances)) {
			if err := p.end(ctx, name); err != nil {
				return err
			}
		}
	}
	// The next start may be of another version, which then has no journal to apply.
	for name, in := range p.instances {
		if in.Checkpoint() {
			p.unsaved[name] = true
		}
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	return p.settleServerSpans(ctx, func(time.Time, int64) bool { return true })
}
