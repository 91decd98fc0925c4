package servingtraceprocessor

import (
	"context"
	"slices"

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
	// spans is where output is added.
	spans ptrace.Traces
	// limitsSize is whether to split the output for any back end.
	limitsSize bool
	// unsent holds the pieces of the flush under way. The first may be on its way.
	unsent []ptrace.Traces
	// blocked is whether the last flush failed.
	blocked bool

	// sending gives the result of the send under way, and is nil if there is none.
	sending chan error
	abort   context.CancelFunc
}

func newOutbox(next consumer.Traces, reporter *reporter, limitsSize bool) *outbox {
	return &outbox{next: next, reporter: reporter, spans: ptrace.NewTraces(), limitsSize: limitsSize}
}

func (o *outbox) flush(ctx context.Context) error {
	if o.spans.SpanCount() > 0 {
		if o.limitsSize {
			o.unsent = append(o.unsent, split(o.spans)...)
		} else {
			o.unsent = append(o.unsent, o.spans)
		}
		o.spans = ptrace.NewTraces()
	}
	for len(o.unsent) > 0 {
		err := o.send(ctx, o.unsent[0])
		if o.blocked = err != nil; o.blocked {
			return err
		}
		o.unsent = slices.Delete(o.unsent, 0, 1)
	}
	return nil
}

// send returns nil if the piece need not be sent again.
func (o *outbox) send(ctx context.Context, piece ptrace.Traces) (err error) {
	if o.sending == nil {
		o.begin(ctx, piece)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-o.sending:
		o.abort()
		o.sending = nil
	}
	if consumererror.IsPermanent(err) {
		o.reporter.logger.Error("The pipeline refused spans for good; they are dropped", zap.Int("spans", piece.SpanCount()), zap.Error(err))
		return nil
	}
	if err == nil {
		o.reporter.spansOut(ctx, piece.SpanCount())
	}
	return err
}

func (o *outbox) begin(ctx context.Context, piece ptrace.Traces) {
	output := piece
	if o.next.Capabilities().MutatesData {
		output = ptrace.NewTraces()
		piece.CopyTo(output)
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
