// Package delivery sends spans to a back end in requests that are small enough for it, at a pace that it keeps.
// It drops a span only if the back end rejects that very span, or its age. After any other error
// the caller gets the rest back, to try again.
package delivery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/upstream"
)

const (
	// earlyProbeAfter is how many requests are rejected in a row before a delivery's first probe.
	// Narrowing down one bad span takes fewer.
	earlyProbeAfter = 16
	// maxRejectedInARow is how many single spans are tried before a probe asks whether the back end takes any.
	maxRejectedInARow = 256
)

// Sender delivers spans. It is safe for concurrent use.
type Sender struct {
	// Send makes one request.
	Send func(context.Context, ptrace.Traces) error
	// Dropped is called at most once for each Deliver, with the last span's error as the cause.
	Dropped func(ctx context.Context, spans int, cause error)
	// MaxSpans limits the spans in a request, unless it is zero.
	MaxSpans int
	// Accepted is called when a request other than a probe is accepted, and Pacing before each wait for the Pacer.
	Accepted func()
	Pacing   func(time.Duration)
	Pacer    Pacer
	// StopAtOld makes spans that are refused for their age a permanent error, ErrTooOld. Otherwise they are dropped.
	StopAtOld bool

	size sizeLimit
	// acceptsNothing is whether the last probe failed.
	acceptsNothing atomic.Bool
}

// Deliver sends traces in order, and does not change them. Its errors, other than
// ErrTooOld, are never permanent, and carry what is still to be sent.
//
// A rejected request is halved until the rejected spans stand alone. Such a span is dropped
// only if the back end accepts something else and then rejects the span again. A back end
// that accepts nothing is more likely set up wrongly, and may be put right at any time.
func (s *Sender) Deliver(ctx context.Context, traces ptrace.Traces) error {
	d := delivery{Sender: s, plan: s.Pacer.plan(traces)}
	d.unsent = d.plan.pieces
	var err error
	for err == nil && len(d.unsent)+len(d.rejected) > 0 {
		err = d.advance(ctx)
	}
	if d.dropped > 0 {
		s.Dropped(ctx, d.dropped, d.dropCause)
	}
	if errors.Is(err, ErrTooOld) {
		return consumererror.NewPermanent(err)
	}
	if err != nil {
		// A wrong endpoint or credential can be put right, although the wrapped exporter calls it permanent.
		return consumererror.NewTraces(upstream.Retryable(err), merge(slices.Concat(d.rejected, d.unsent)))
	}
	s.Pacer.delivered(d.plan)
	return nil
}

// delivery is the progress of one call of Deliver.
type delivery struct {
	*Sender
	plan plan
	// unsent holds the parts that are still to be tried, in order.
	unsent []ptrace.Traces
	// rejected holds the single spans that were rejected since the back end last accepted a request.
	rejected []ptrace.Traces
	// refusals counts the requests that were rejected in a row.
	refusals  int
	probed    bool
	dropped   int
	dropCause error
}

// advance deals with the first unsent part, or with the rejected spans.
func (d *delivery) advance(ctx context.Context) error {
	if len(d.unsent) == 0 || len(d.rejected) == maxRejectedInARow {
		if err := d.probe(ctx, d.rejected[0]); err != nil {
			return err
		}
		return d.resendRejected(ctx)
	}

	part := d.unsent[0]
	if part.SpanCount() == 0 { // A back end accepts an empty request even if it accepts no span.
		d.unsent = d.unsent[1:]
		return nil
	}
	if !d.probed && d.refusals > 0 && (d.refusals >= earlyProbeAfter || d.acceptsNothing.Load()) {
		return d.probe(ctx, part)
	}
	if wait := d.Pacer.delay(d.plan, part); wait > 0 {
		d.Pacing(wait)
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	if d.MaxSpans > 0 && part.SpanCount() > d.MaxSpans && divisible(part) {
		d.divideFirst((part.SpanCount() + d.MaxSpans - 1) / d.MaxSpans)
		return nil
	}
	size := new(ptrace.ProtoMarshaler).TracesSize(part)
	if limit := d.size.bytes(); size > limit && divisible(part) {
		d.divideFirst(size/limit + 1)
		return nil
	}

	err := d.Send(ctx, part)
	d.size.observe(size, upstream.IsThrottled(err))
	if status.Code(err) == codes.InvalidArgument {
		d.refusals++
	}
	switch {
	case err == nil:
		d.Accepted()
		d.acceptsNothing.Store(false)
		d.refusals = 0
		d.unsent = d.unsent[1:]
		return d.resendRejected(ctx)
	case rejectsData(err) && divisible(part):
		d.divideFirst(2)
		return nil
	case rejectsData(err) && !holdsEvents(part):
		d.rejected = append(d.rejected, part)
		d.unsent = d.unsent[1:]
		return nil
	default:
		return err
	}
}

func (d *delivery) divideFirst(count int) {
	d.unsent = slices.Concat(divide(d.unsent[0], count), d.unsent[1:])
}

// resendRejected tries each rejected span once more, and drops those that are rejected again.
func (d *delivery) resendRejected(ctx context.Context) error {
	for len(d.rejected) > 0 {
		if err := d.Send(ctx, d.rejected[0]); err != nil {
			if !rejectsData(err) {
				return err
			}
			d.dropped++
			d.dropCause = err
		}
		d.rejected = d.rejected[1:]
	}
	return nil
}

// rejectsData reports whether the back end objects to a request's content or size.
func rejectsData(err error) bool {
	return status.Code(err) == codes.InvalidArgument || upstream.IsTooLarge(err)
}
