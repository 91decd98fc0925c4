package servingtraceprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	// nativeWait is how long a recording has to show a request whose native span
	// has come. The span itself does not wait: only the phases made from it do.
	nativeWait = 5 * time.Second
	// longestNativeWait replaces it while a recording is being read and has not come that far.
	longestNativeWait = 5 * time.Minute
)

// forward passes on the spans that are no events, without waiting for the processor's turn.
func (p *traceProcessor) forward(ctx context.Context, traces ptrace.Traces) error {
	traces, found := p.natives.Annotate(traces)
	if found {
		p.armNatives()
	}
	return p.next.ConsumeTraces(ctx, traces)
}

func (p *traceProcessor) armNatives() {
	if !p.offline && p.nativesArmed.CompareAndSwap(false, true) {
		time.AfterFunc(time.Second, p.checkNatives)
	}
}

func (p *traceProcessor) checkNatives() {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.stopped {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(p.config.ShutdownTimeout, time.Second))
	defer cancel()
	err := p.settleNatives(ctx, p.isAlone)
	p.nativesArmed.Store(false)
	if err != nil || p.natives.Waiting() {
		p.armNatives()
	}
}

func (p *traceProcessor) isAlone(came time.Time, end int64) bool {
	waited := time.Since(came)
	for _, in := range p.instances {
		if in.Clock < end && in.Busy(nativeWait) && waited < longestNativeWait {
			return false
		}
	}
	return waited >= nativeWait
}

func (p *traceProcessor) settleNatives(ctx context.Context, due func(time.Time, int64) bool) error {
	if err := p.outbox.flush(ctx); err != nil {
		return err
	}
	for more := true; more; {
		p.reporter.tally.UnpairedNatives, more = p.natives.Settle(p.outbox.spans, due)
		p.reporter.publishAnomalies(ctx)
		if err := p.outbox.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
