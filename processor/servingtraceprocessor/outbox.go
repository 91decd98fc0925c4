package servingtraceprocessor

import (
	"context"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
)

// outbox holds output until the next consumer has taken it.
//
// A send outlives the call that began it. In a gateway that call is a sidecar's
// request with a deadline, and a send that was cut off and begun again would be
// counted twice by the metric connectors.
type outbox struct {
	next     consumer.Traces
	reporter *reporter
	// spans may be added to only after a flush has succeeded.
	spans ptrace.Traces
	// blocked is whether the last flush failed.
	blocked bool

	// sending gives the result of the send under way, and is nil if there is none.
	sending chan error
	abort   context.CancelFunc
}

func newOutbox(next consumer.Traces, reporter *reporter) *outbox {
	return &outbox{next: next, reporter: reporter, spans: ptrace.NewTraces()}
}

func (o *outbox) flush(ctx context.Context) (err error) {
	count := o.spans.SpanCount()
	if count == 0 {
		return nil
	}
	if o.sending == nil {
		o.begin(ctx)
	}
	select {
	case <-ctx.Done():
		o.blocked = true
		return ctx.Err()
	case err = <-o.sending:
		o.abort()
		o.sending = nil
	}
	o.blocked = err != nil && !consumererror.IsPermanent(err)
	switch {
	case o.blocked:
		return err
	case err != nil:
		o.reporter.logger.Error("The pipeline refused spans for good; they are dropped", zap.Int("spans", count), zap.Error(err))
	default:
		o.reporter.spansOut(ctx, count)
	}
	o.spans = ptrace.NewTraces()
	return nil
}

func (o *outbox) begin(ctx context.Context) {
	output := o.spans
	if o.next.Capabilities().MutatesData {
		output = ptrace.NewTraces()
		o.spans.CopyTo(output)
	}
	sending := make(chan error, 1)
	ctx, o.abort = context.WithCancel(context.WithoutCancel(ctx))
	o.sending = sending
	go func() { sending <- o.next.ConsumeTraces(ctx, output) }()
}

// close ends the send under way.
func (o *outbox) close() {
	if o.sending != nil {
		o.abort()
		<-o.sending
		o.sending = nil
	}
}
