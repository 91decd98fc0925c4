package instance

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
)

// resources holds the attributes that each host's spans inherit, as OTLP.
type resources map[string][]byte

// note gives a batch's resource to the hosts of its events.
func (r resources) note(batch *event.Batch) error {
	if len(batch.Events) == 0 {
		return nil
	}
	traces := ptrace.NewTraces()
	batch.Resource.CopyTo(traces.ResourceSpans().AppendEmpty().Resource().Attributes())
	encoded, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	var last *event.Process
	for i := range batch.Events {
		if process := batch.Events[i].Process; process != last {
			r[process.Host], last = encoded, process
		}
	}
	return nil
}

func (r resources) of(host string) pcommon.Map {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(r[host])
	if err != nil || traces.ResourceSpans().Len() == 0 {
		return pcommon.NewMap()
	}
	return traces.ResourceSpans().At(0).Resource().Attributes()
}
