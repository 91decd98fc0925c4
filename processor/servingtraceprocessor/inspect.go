package servingtraceprocessor

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// InFlight is a request that has no spans yet.
type InFlight = requests.InFlight

// InFlight implements Offline.
func (p *traceProcessor) InFlight(instance string) (all []InFlight) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	for name, in := range p.instances {
		if instance == "" || name == instance {
			all = append(all, in.InFlight()...)
		}
	}
	return all
}

// PossibleTraces returns the traces that a request may get from its Arrived or Queued event, in a recording
// that is not shifted. With it, a trace can be looked for without deriving any span.
func PossibleTraces(e *event.Event) []pcommon.TraceID {
	var source ids.Source
	traces := []pcommon.TraceID{source.GlobalTrace(e.Name), source.LocalTrace(e.Name, e.Process.Host, cmp.Or(e.Start, e.End))}
	if e.Details != nil && e.Details.TraceParent != "" {
		if caller, ok := ids.ParseTraceParent(e.Details.TraceParent); ok {
			traces = append(traces, caller.Trace)
		}
	}
	return traces
}
