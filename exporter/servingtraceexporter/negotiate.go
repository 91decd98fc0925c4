package servingtraceexporter

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/upstream"
)

// negotiator serves an endpoint whose URL does not tell its protocol. It tries gRPC and
// then HTTP, and keeps to the first that delivers.
type negotiator struct {
	grpc, http transport
	chosen     atomic.Pointer[transport]
}

func (n *negotiator) Start(ctx context.Context, host component.Host) error {
	if err := n.grpc.Start(ctx, host); err != nil {
		return err
	}
	if n.http.Start(ctx, host) != nil { // Some authenticators and compressions serve only gRPC.
		n.chosen.Store(&n.grpc)
	}
	return nil
}

func (n *negotiator) Shutdown(ctx context.Context) error {
	return errors.Join(n.grpc.Shutdown(ctx), n.http.Shutdown(ctx))
}

func (n *negotiator) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if chosen := n.chosen.Load(); chosen != nil {
		return (*chosen).ConsumeTraces(ctx, traces)
	}
	var errs []error
	for _, candidate := range []transport{n.grpc, n.http} {
		err := candidate.ConsumeTraces(ctx, traces)
		if err == nil {
			n.chosen.Store(&candidate)
		}
		if err == nil || isAboutRequest(err) {
			return err
		}
		errs = append(errs, upstream.Retryable(err))
	}
	return fmt.Errorf("over gRPC: %w; over HTTP: %w", errs[0], errs[1])
}

// isAboutRequest reports whether an error shows that the back end speaks the protocol.
func isAboutRequest(err error) bool {
	return status.Code(err) == codes.InvalidArgument || upstream.IsTooLarge(err) || upstream.IsThrottled(err) ||
		upstream.RetryAfter(err) > 0 || upstream.IsUnreadableSuccess(err)
}
