package instance

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
)

// resources holds the attributes that each host's spans inherit, as OTLP.
type resources map[string][]byte

// note gives a resource to the hosts of some events.
func (r resources) note(events []event.Event, encoded []byte) {
	var last *event.Process
	for i := range events {
		if process := events[i].Process; process != last {
			r[process.Host], last = encoded, process
		}
	}
}

func (r resources) of(host string) pcommon.Map { return decodeResource(r[host]) }

func encodeResource(attributes pcommon.Map) ([]byte, error) {
	traces := ptrace.NewTraces()
	attributes.CopyTo(traces.ResourceSpans().AppendEmpty().Resource().Attributes())
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

func decodeResource(encoded []byte) pcommon.Map {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(encoded)
	if err != nil || traces.ResourceSpans().Len() == 0 {
		return pcommon.NewMap()
	}
	return traces.ResourceSpans().At(0).Resource().Attributes()
}
