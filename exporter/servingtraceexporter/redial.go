package servingtraceexporter

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// redialAfter is the least time between two new connections.
const redialAfter = time.Second

// redialer replaces a transport whose back end was unavailable. gRPC would wait
// up to two minutes before it dials again, whatever retry_on_failure says, and
// the collector's exporter has no setting for that.
type redialer struct {
	create func() (transport, error)
	host   component.Host

	mutex   sync.Mutex
	current transport
	dialed  time.Time
	broken  bool
}

func (r *redialer) Start(ctx context.Context, host component.Host) error {
	r.host = host
	return r.dial(ctx)
}

func (r *redialer) dial(ctx context.Context) error {
	fresh, err := r.create()
	if err != nil {
		return err
	}
	if err := fresh.Start(ctx, r.host); err != nil {
		return errors.Join(err, fresh.Shutdown(ctx))
	}
	_ = r.Shutdown(ctx) // It was broken anyway.
	r.current = fresh
	r.dialed = time.Now()
	r.broken = false
	return nil
}

func (r *redialer) Shutdown(ctx context.Context) error {
	if r.current == nil {
		return nil
	}
	return r.current.Shutdown(ctx)
}

func (r *redialer) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	current, err := r.ready(ctx)
	if err != nil {
		return err
	}
	err = current.ConsumeTraces(ctx, traces)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.broken = current == r.current && status.Code(err) == codes.Unavailable
	return err
}

// ready returns the transport to use, which is a new one if the last is broken and old enough.
func (r *redialer) ready(ctx context.Context) (transport, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.broken && time.Since(r.dialed) >= redialAfter {
		if err := r.dial(ctx); err != nil {
			return nil, err
		}
	}
	return r.current, nil
}
