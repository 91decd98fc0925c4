package servingtraceprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/serverspan"
)

const (
	// recordingWait is how long a recording has to show a request whose server span
	// has come. The span itself does not wait: only the phases made from it do.
	recordingWait = 5 * time.Second
	// longestRecordingWait replaces it while a recording is being read and has not come that far.
	longestRecordingWait = 5 * time.Minute
	// passedBy is how far past a span's end a finished recording must be, to show that it lacks the request.
	passedBy = time.Minute
)

// forward passes on the spans that are no events, without waiting for the processor's turn.
func (p *traceProcessor) forward(ctx context.Context, traces ptrace.Traces) error {
	hasParts := p.serverSpans.Collate(traces)
	traces, found := p.serverSpans.Annotate(traces)
	if found || hasParts {
		p.planServerSpanCheck()
	}
	return p.next.ConsumeTraces(ctx, traces)
}

// settlePassed derives the requests of the server spans that finished recordings have passed,
// so that those do not pile up until the end.
func (p *traceProcessor) settlePassed(ctx context.Context) error {
	if !p.offline || !event.NoNewInstances(ctx) || !p.serverSpans.Waiting() {
		return nil
	}
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	return p.settleServerSpans(ctx, func(_ time.Time, end int64) bool {
		for _, in := range p.instances {
			if !in.HasPassed(end + int64(passedBy)) {
				return false
			}
		}
		return !p.serverSpans.MayGetPartsUpTo(end + int64(passedBy))
	})
}

func (p *traceProcessor) planServerSpanCheck() {
	if !p.offline && p.checkPlanned.CompareAndSwap(false, true) {
		time.AfterFunc(time.Second, p.checkServerSpans)
	}
}

func (p *traceProcessor) checkServerSpans() {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.stopped {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(p.config.ShutdownTimeout, time.Second))
	defer cancel()
	err := p.settleServerSpans(ctx, p.isInNoRecording)
	p.checkPlanned.Store(false)
	if err != nil || p.serverSpans.Waiting() {
		p.planServerSpanCheck()
	}
}

// isInNoRecording implements serverspan.Due.
func (p *traceProcessor) isInNoRecording(came time.Time, end int64) bool {
	waited := time.Since(came)
	for _, in := range p.instances {
		if in.IsReadingUpTo(end, recordingWait) {
			return waited >= longestRecordingWait
		}
	}
	return waited >= recordingWait
}

func (p *traceProcessor) settleServerSpans(ctx context.Context, due serverspan.Due) error {
	if err := p.outbox.flush(ctx); err != nil {
		return err
	}
	for more := true; more; {
		p.reporter.tally.UnpairedServerSpans, more = p.serverSpans.Settle(p.outbox.spans, due)
		p.reporter.publishAnomalies(ctx)
		if err := p.outbox.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
