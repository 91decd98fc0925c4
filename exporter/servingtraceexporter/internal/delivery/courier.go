// Package delivery gets spans to a back end in requests that it takes, and tells
// data that it rejects from a fault that is worth waiting out.
package delivery

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

const (
	// maxBytes leaves a margin below the 4 MiB that gRPC servers take by default.
	maxBytes = 3 << 20
	// maxRejectedInARow bounds the requests spent on a back end that may take nothing.
	maxRejectedInARow = 256
)

// Courier delivers spans. It is safe for concurrent use.
type Courier struct {
	// Send makes one request.
	Send func(context.Context, ptrace.Traces) error
	// Dropped hears of spans that were given up.
	Dropped func(ctx context.Context, spans int, cause error)
	// MaxSpans bounds a request, unless it is zero.
	MaxSpans int
}

// Deliver sends traces in order, and does not change them. Its errors are never
// permanent, and carry what is still to be sent.
//
// A rejected span is dropped only if the back end takes another and then rejects
// it again: one that takes nothing is set up wrongly, and may be put right at any time.
func (c *Courier) Deliver(ctx context.Context, traces ptrace.Traces) error {
	todo := []ptrace.Traces{traces}
	var rejected []ptrace.Traces
	var lost loss
	defer func() {
		if lost.spans > 0 {
			c.Dropped(ctx, lost.spans, lost.cause)
		}
	}()
	for len(todo)+len(rejected) > 0 {
		var err error
		switch {
		case len(todo) == 0, len(rejected) == maxRejectedInARow:
			err = c.probe(ctx, rejected[0])
		case todo[0].SpanCount() == 0: // Its fate would say nothing of the back end.
			todo = todo[1:]
			continue
		case c.tooLarge(todo[0]) && divisible(todo[0]):
			todo = slices.Concat(halve(todo[0]), todo[1:])
			continue
		default:
			part := todo[0]
			switch err = c.Send(ctx, part); {
			case err == nil:
				todo = todo[1:]
			case rejectsData(err) && divisible(part):
				todo = slices.Concat(halve(part), todo[1:])
				continue
			case rejectsData(err) && !holdsEvents(part):
				rejected, todo = append(rejected, part), todo[1:]
				continue
			}
		}
		if err == nil {
			rejected, err = c.lastTry(ctx, rejected, &lost)
		}
		if err != nil {
			return hold(err, slices.Concat(rejected, todo))
		}
	}
	return nil
}

type loss struct {
	spans int
	cause error
}

// lastTry sends single spans again, and gives up those that are rejected. At another fault it returns the rest.
func (c *Courier) lastTry(ctx context.Context, spans []ptrace.Traces, lost *loss) ([]ptrace.Traces, error) {
	for i, span := range spans {
		switch err := c.Send(ctx, span); {
		case err == nil:
		case rejectsData(err):
			lost.spans, lost.cause = lost.spans+1, err
		default:
			return spans[i:], err
		}
	}
	return nil, nil
}

func (c *Courier) tooLarge(traces ptrace.Traces) bool {
	return (c.MaxSpans > 0 && traces.SpanCount() > c.MaxSpans) || new(ptrace.ProtoMarshaler).TracesSize(traces) > maxBytes
}

// rejectsData reports whether the back end objects to the content or its size.
func rejectsData(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument:
		return true
	case codes.ResourceExhausted:
		return strings.Contains(err.Error(), "larger than max") // Otherwise it is throttling.
	default:
		// The OTLP/HTTP exporter has no code for this status.
		return strings.Contains(err.Error(), "HTTP Status Code 413")
	}
}

// hold makes the helper try the rest again, also where the wrapped exporter calls
// the error permanent: a wrong endpoint or credential can be put right.
func hold(err error, rest []ptrace.Traces) error {
	if consumererror.IsPermanent(err) {
		err = errors.New(strings.TrimPrefix(err.Error(), "Permanent error: "))
	}
	if len(rest) == 1 {
		return consumererror.NewTraces(err, rest[0])
	}
	merged := ptrace.NewTraces()
	for _, part := range rest {
		part.ResourceSpans().MoveAndAppendTo(merged.ResourceSpans())
	}
	return consumererror.NewTraces(err, merged)
}

func holdsEvents(traces ptrace.Traces) bool {
	for _, rs := range traces.ResourceSpans().All() {
		if event.IsBatch(rs) {
			return true
		}
	}
	return false
}

// divisible is false for one span, and for one event batch, which the processor needs whole.
func divisible(traces ptrace.Traces) bool {
	return traces.ResourceSpans().Len() > 1 || (traces.SpanCount() > 1 && !holdsEvents(traces))
}

// halve returns copies of the two halves of divisible traces.
func halve(traces ptrace.Traces) []ptrace.Traces {
	if count := traces.ResourceSpans().Len(); count > 1 {
		halves := []ptrace.Traces{ptrace.NewTraces(), ptrace.NewTraces()}
		for i, rs := range traces.ResourceSpans().All() {
			rs.CopyTo(halves[2*i/count].ResourceSpans().AppendEmpty())
		}
		return halves
	}
	middle := traces.SpanCount() / 2
	half := func(first bool) ptrace.Traces {
		seen := 0
		return stepfilter.Select(traces, func(ptrace.ScopeSpans, ptrace.Span) bool {
			seen++
			return (seen <= middle) == first
		})
	}
	return []ptrace.Traces{half(true), half(false)}
}
