package servingtraceprocessor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
)

// inTurn runs work once no other caller's does, unless ctx is done first.
func (p *traceProcessor) inTurn(ctx context.Context, work func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *traceProcessor) consumeEncoded(ctx context.Context, rs ptrace.ResourceSpans) error {
	batch, err := event.Decode(rs, p.events)
	if err != nil {
		// Not permanent: the sender then holds its cursors until the cause is put right.
		p.reporter.invalidBatch(ctx)
		return err
	}
	p.events = batch.Events
	defer clear(p.events)
	return p.consumeBatch(ctx, &batch)
}

// consumeBatch applies a batch of events, sends the spans that it completes, and then saves the state.
func (p *traceProcessor) consumeBatch(ctx context.Context, batch *event.Batch) error {
	if err := p.flush(ctx); err != nil {
		return err
	}
	if err := p.dropVoided(ctx, batch.Origin); err != nil {
		return err
	}
	if p.instances[batch.Instance] == nil {
		p.instances[batch.Instance] = instance.New(batch.Header, p.environment())
	}
	refusal := p.instances[batch.Instance].Take(batch)
	p.unsaved[batch.Instance] = true
	if err := p.work(ctx, batch.Instance); err != nil {
		return err
	}
	if err := p.endAbandoned(ctx); err != nil {
		return err
	}
	open := 0
	for _, in := range p.instances {
		open += in.OpenRequests()
	}
	p.reporter.publish(ctx, open)
	return errors.Join(p.flush(ctx), refusal)
}

// work lets an instance do all that is due. The last of its output is left in the outbox.
// After an error, the next call goes on where this one stopped.
func (p *traceProcessor) work(ctx context.Context, name string) error {
	for p.instances[name].Work(p.outbox.spans) {
		if err := p.outbox.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// dropVoided forgets, without sending anything, what a receiver is going to send again.
func (p *traceProcessor) dropVoided(ctx context.Context, origin event.Origin) error {
	for name, in := range p.instances {
		if in.IsVoidedBy(origin) {
			if err := p.forget(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// endAbandoned ends the instances that have been silent while others were heard.
// While the pipeline was blocked nobody could be.
func (p *traceProcessor) endAbandoned(ctx context.Context) error {
	if time.Since(p.lastBatch) > time.Minute {
		p.flowingSince = time.Now()
	}
	p.lastBatch = time.Now()
	for name, in := range p.instances {
		if min(in.Silence(), time.Since(p.flowingSince)) > instance.AbandonAfter {
			if err := p.end(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// end sends all that an instance holds.
func (p *traceProcessor) end(ctx context.Context, name string) error {
	p.instances[name].Abandon()
	p.unsaved[name] = true
	if err := p.work(ctx, name); err != nil {
		return err
	}
	return p.outbox.flush(ctx)
}

func (p *traceProcessor) forget(ctx context.Context, name string) error {
	if err := p.store.Delete(ctx, name); err != nil {
		return err
	}
	delete(p.instances, name)
	return nil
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
		return p.forget(ctx, name)
	}
	if p.store != nil {
		if err := p.store.Save(ctx, name, in.Changes()); err != nil {
			return err
		}
	}
	in.MarkSaved()
	return nil
}
