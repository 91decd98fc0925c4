// Package recordstest builds derived spans for the tests of what reads them.
package recordstest

import (
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// Attrs are a span's attributes.
type Attrs = map[string]any

// Spans is a batch of derived spans. Times are milliseconds after testkit.Epoch.
type Spans struct {
	Traces ptrace.Traces
	spans  ptrace.SpanSlice
}

// New returns a batch whose spans are of vLLM on the host "pod", until On is called.
func New() *Spans {
	s := &Spans{Traces: ptrace.NewTraces()}
	return s.On("pod", engine.VLLM.Name)
}

// On sets the host and the engine of the spans that follow.
func (s *Spans) On(host, engineName string) *Spans {
	resource := s.Traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr(semconv.HostName, host)
	resource.Resource().Attributes().PutStr(semconv.Engine, engineName)
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(semconv.Scope)
	s.spans = scope.Spans()
	return s
}

// Add appends a span. Unless it is a root, it lies under the last root.
func (s *Spans) Add(name string, start, end float64, attrs Attrs) ptrace.Span {
	span := s.spans.AppendEmpty()
	span.SetName(name)
	span.SetStartTimestamp(pcommon.Timestamp(testkit.At(start)))
	span.SetEndTimestamp(pcommon.Timestamp(testkit.At(end)))
	if err := span.Attributes().FromRaw(attrs); err != nil {
		panic(err)
	}
	return span
}

// Request appends a request. Those of one id are in one trace.
func (s *Spans) Request(id string, start, end float64, attrs Attrs) *Spans {
	span := s.Add(semconv.Request, start, end, attrs)
	span.Attributes().PutStr(semconv.RequestID, id)
	var trace pcommon.TraceID
	copy(trace[:], id)
	span.SetTraceID(trace)
	return s
}

// Step appends a step that executes throughout.
func (s *Spans) Step(start, end float64, attrs Attrs) *Spans {
	s.Add(semconv.Step, start, end, attrs)
	s.Add(semconv.ExecuteModel, start, end, attrs)
	return s
}

// Stage appends a worker's stage to the last step.
func (s *Spans) Stage(name string, pid int, start, end float64) *Spans {
	s.Add(name, start, end, Attrs{semconv.ProcessID: pid})
	return s
}

// Recording reads the spans, and gives them to any further consumers too.
func (s *Spans) Recording(consumers ...records.Consumer) *records.Recording {
	var collector records.Collector
	reader := records.NewReader(append(consumers, collector.Consumer())...)
	reader.Add(s.Traces)
	reader.Close(records.Window{})
	return collector.Finish()
}

// ForEachMeasurement runs a test for each row of the table of measurements. The test gets a decode step or a
// request that has only that measurement, written as the processor writes it, and the value to expect.
func ForEachMeasurement(t *testing.T, test func(*testing.T, *measure.Measurement, *records.Recording, records.Value)) {
	for _, row := range slices.Concat(measure.All(measure.OfStep), measure.All(measure.OfRequest)) {
		number, want := 4217.0, records.Value(4217)
		switch row.Unit {
		case measure.Seconds:
			want *= 1000
		case measure.Share:
			number, want = 0.4217, 0.4217
		}
		attrs := pcommon.NewMap()
		measure.Values{{ID: row.ID, Number: number}}.Put(attrs)
		spans := New()
		if row.Of == measure.OfStep {
			attrs.PutStr(semconv.StepPhase, semconv.Decode)
			spans.Step(0, 10, attrs.AsRaw())
		} else {
			spans.Request("a", 0, 10, attrs.AsRaw())
		}
		t.Run(row.Name, func(t *testing.T) { test(t, row, spans.Recording(), want) })
	}
}
