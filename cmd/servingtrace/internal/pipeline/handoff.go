package pipeline

import (
	"context"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// handoff lets a sink work on one batch while the next is read and derived.
type handoff struct {
	sink consumer.ConsumeTracesFunc
	// ctx is the job's. That of a call ends when the call returns.
	ctx context.Context
	// working gives the result of the batch under way, and is nil if there is none.
	working chan error
	err     error
}

// take waits for the batch before, and returns the sink's first error.
func (h *handoff) take(_ context.Context, traces ptrace.Traces) error {
	if err := h.wait(); err != nil {
		return err
	}
	working := make(chan error, 1)
	h.working = working
	go func() { working <- h.sink(h.ctx, traces) }()
	return nil
}

func (h *handoff) wait() error {
	if h.working != nil {
		h.err, h.working = <-h.working, nil
	}
	return h.err
}
