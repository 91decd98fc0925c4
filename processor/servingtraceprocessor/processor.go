package servingtraceprocessor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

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
	// offline is whether every server span comes before the first event.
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
		outbox:      newOutbox(next, reporter),
		unsaved:     map[string]bool{},
	}, nil
}

func (*traceProcessor) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{}
}

func (p *traceProcessor) Start(ctx context.Context, host component.Host) (err error) {
	p.health.Host = host
	if p.store, err = state.Open(ctx, host, p.config.Storage, component.KindProcessor, p.settings.ID); err != nil {
		return err
	}
	if p.store == nil {
		p.settings.Logger.Info("No storage is set, so requests that are open at a shutdown go out as unfinished, and a crash loses them")
	}
	records, err := p.store.Load(ctx, format2.Migrate)
	if err != nil {
		return err
	}
	for name, record := range records {
		in, err := instance.Restore(record, p.environment())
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
		SenderWait:      p.config.SenderWait,
		Tally:           &p.reporter.tally,
		ServerSpans:     p.serverSpans,
	}
}

func (p *traceProcessor) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	batches, others := separate(traces)
	for _, rs := range batches {
		if err := p.consumeBatch(ctx, rs); err != nil {
			return err
		}
	}
	if len(batches) > 0 && others.ResourceSpans().Len() == 0 {
		return nil
	}
	return p.forward(ctx, others)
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

func (p *traceProcessor) consumeBatch(ctx context.Context, rs ptrace.ResourceSpans) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	batch, err := event.Decode(rs, p.events)
	if err != nil {
		// Not permanent: the sender then holds its cursors until the cause is put right.
		p.reporter.invalidBatch(ctx)
		return err
	}
	p.events = batch.Events
	defer clear(p.events)
	if err := p.flush(ctx); err != nil {
		return err
	}
	if p.instances[batch.Instance] == nil {
		p.instances[batch.Instance] = instance.New(batch.Header, p.environment())
	}
	refusal := p.instances[batch.Instance].Receive(&batch, p.outbox.spans)
	p.unsaved[batch.Instance] = true
	p.endAbandoned()
	open := 0
	for _, in := range p.instances {
		open += in.OpenRequests()
	}
	p.reporter.publish(ctx, open)
	return errors.Join(p.flush(ctx), refusal)
}

// endAbandoned ends the instances that have been silent while others were heard.
// While the pipeline was blocked nobody could be.
func (p *traceProcessor) endAbandoned() {
	if time.Since(p.lastBatch) > time.Minute {
		p.flowingSince = time.Now()
	}
	p.lastBatch = time.Now()
	for name, in := range p.instances {
		if min(in.Silence(), time.Since(p.flowingSince)) > instance.AbandonAfter {
			in.End(p.outbox.spans)
			p.unsaved[name] = true
		}
	}
}

// flush sends the output and then saves the state. A crash between the two
// makes the receiver repeat its batch, which gives the same output again.
func (p *traceProcessor) flush(ctx context.Context) error {
	if err := p.outbox.flush(ctx); err != nil {
		return err
	}
	err := p.save(ctx)
	p.health.Observe(err)
	return err
}

func (p *traceProcessor) save(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(p.unsaved)) {
		if err := p.saveInstance(ctx, name); err != nil {
			return fmt.Errorf("saving the open requests: %w", err)
		}
		delete(p.unsaved, name)
	}
	return nil
}

func (p *traceProcessor) saveInstance(ctx context.Context, name string) error {
	in := p.instances[name]
	if in.Ended() {
		if err := p.store.Delete(ctx, name); err != nil {
			return err
		}
		delete(p.instances, name)
		return nil
	}
	if p.store != nil {
		if err := p.store.Save(ctx, name, in.Changes()); err != nil {
			return err
		}
	}
	in.MarkSaved()
	return nil
}

// Shutdown sends what is open as unfinished, unless it is stored for the next start. With a
// context that is already done it sends nothing. Either way no send outlives it.
func (p *traceProcessor) Shutdown(ctx context.Context) error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	defer p.reporter.shutdown()
	defer p.outbox.close()
	p.stopped = true
	// If the outbox is blocked, the receiver has just spent its timeout on this back end, and kept its cursors.
	if p.outbox.blocked || ctx.Err() != nil {
		return errors.Join(ctx.Err(), p.store.Close(ctx))
	}
	if p.store == nil {
		for _, name := range slices.Sorted(maps.Keys(p.instances)) {
			p.instances[name].End(p.outbox.spans)
		}
	}
	limited, cancel := context.WithTimeout(ctx, p.config.ShutdownTimeout)
	defer cancel()
	if p.offline {
		limited = ctx // All phases of the server spans are still to be sent.
	}
	err := p.flush(limited)
	if err == nil {
		err = p.settleServerSpans(limited, func(time.Time, int64) bool { return true })
	}
	return errors.Join(err, p.store.Close(ctx))
}
