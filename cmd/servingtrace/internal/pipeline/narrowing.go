package pipeline

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// overrun is read after a part's end in any case. An arrival is recorded only after tokenizing,
// and a step that has a silence in it settles ten seconds later.
const overrun = int64(12 * time.Second)

// narrowing cuts a job down to the part that was chosen.
type narrowing struct {
	// from and to are as recorded. The spans' times are later by shift.
	from, to, shift int64
}

// steer has the receiver read each run until every request that began before the part's end has closed.
func (n *narrowing) steer(
	once servingtracereceiver.Once, choose func(servingtracereceiver.Survey) (servingtracereceiver.Part, error),
	deriver servingtraceprocessor.Offline,
) servingtracereceiver.Once {
	progress := once.Progress
	once.Progress = func(reading servingtracereceiver.Reading) {
		n.shift = int64(reading.Shift)
		if progress != nil {
			progress(reading)
		}
	}
	once.Choose = func(survey servingtracereceiver.Survey) (servingtracereceiver.Part, error) {
		part, err := choose(survey)
		n.from, n.to = part.From, part.To
		return part, err
	}
	beganInTime := func(r servingtraceprocessor.InFlight) bool { return r.Began-n.shift < n.to }
	once.Enough = func(instance string, watermark int64) bool {
		return watermark-overrun > n.to && !slices.ContainsFunc(deriver.InFlight(instance), beganInTime)
	}
	return once
}

// filter passes on the trees of spans that begin in the part.
func (n *narrowing) filter(sink consumer.ConsumeTracesFunc, unnarrowed func(ptrace.Traces, int64)) consumer.ConsumeTracesFunc {
	return func(ctx context.Context, traces ptrace.Traces) error {
		if unnarrowed != nil {
			unnarrowed(traces, n.shift)
		}
		keepTree := false
		kept := stepfilter.Select(traces, func(scope ptrace.ScopeSpans, span ptrace.Span) bool {
			start := int64(span.StartTimestamp()) - n.shift
			inPart := n.from <= start && start < n.to
			switch name := span.Name(); {
			case scope.Scope().Name() != semconv.Scope, name == semconv.RequestLink:
				return inPart
			case name == semconv.ExpertPlacement:
				return start < n.to // It holds until the next.
			case semconv.IsOfRank(name):
				return inPart
			case name == semconv.Request, name == semconv.Step, name == semconv.Dispatch:
				keepTree = inPart
			}
			return keepTree
		})
		if kept.SpanCount() == 0 {
			return nil
		}
		return sink(ctx, kept)
	}
}
