//go:build e2e && linux

package soak

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// fault handles a request in the back end's stead. Calling take stores its spans.
type fault func(take func()) error

// backend is the collector's own otlp receiver, which can be stopped or made to misbehave.
type backend struct {
	address string
	stop    func()
	fault   atomic.Pointer[fault]
	sink    testkit.Sink

	mutex sync.Mutex
	ids   map[pcommon.SpanID]bool
}

func startBackend(t *testing.T) *backend {
	b := &backend{address: rig.FreeAddresses(t, rig.Loopback(), 1)[0], ids: map[pcommon.SpanID]bool{}}
	b.behave(nil)
	b.start(t)
	return b
}

func (b *backend) start(t *testing.T) {
	b.stop = testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": b.address}, b)
}

// behave sets the fault, or with nil removes it.
func (b *backend) behave(f fault) { b.fault.Store(&f) }

func (*backend) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (b *backend) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	take := func() {
		_ = b.sink.ConsumeTraces(ctx, traces) // It cannot fail.
		b.mutex.Lock()
		defer b.mutex.Unlock()
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					b.ids[span.SpanID()] = true
				}
			}
		}
	}
	if f := *b.fault.Load(); f != nil {
		return f(take)
	}
	take()
	return nil
}

// distinct counts the spans that have come, without repeats.
func (b *backend) distinct() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.ids)
}

func (b *backend) repeats() int { return b.sink.Count() - b.distinct() }

// await waits until so many spans have come in all, or patience runs out.
func (b *backend) await(count int) bool {
	for deadline := time.Now().Add(rig.Patience); b.distinct() < count; time.Sleep(rig.Tick) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// requireSpans waits for the spans, stops the collectors so that nothing more can
// come, and compares. One id with two contents is a difference.
func (b *backend) requireSpans(t *testing.T, want testkit.Spans, collectors ...*rig.Collector) {
	t.Helper()
	inTime := b.await(len(want))
	for _, collector := range collectors {
		collector.Terminate(t)
	}
	testkit.RequireSame(t, want, b.sink.Spans())
	if !inTime {
		t.Fatal("some spans came only at shutdown")
	}
}
