package otlpfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jaegertracing/jaeger-idl/model/v1"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/jaeger"
)

// jaegerSpan is a span as Jaeger's UI and /api/traces give it. Times are microseconds.
type jaegerSpan struct {
	TraceID, SpanID     string
	OperationName       string
	References          []struct{ RefType, TraceID, SpanID string }
	StartTime, Duration json.Number
	Tags                []jaegerTag
	ProcessID           string
	Process             *jaegerProcess
}

type jaegerProcess struct {
	ServiceName string
	Tags        []jaegerTag
}

type jaegerTag struct {
	Key, Type string
	Value     any
}

func (r *reader) addJaeger(text []byte, processes map[string]*jaegerProcess) {
	var span jaegerSpan
	err := unmarshal(text, &span)
	converted, idErr := span.model()
	if err = cmp.Or(err, idErr); err != nil {
		r.skip(r.position, malformed(err))
		return
	}
	p := cmp.Or(span.Process, processes[span.ProcessID], &jaegerProcess{})
	batch := &model.Batch{Spans: []*model.Span{converted}, Process: model.NewProcess(p.ServiceName, modelTags(p.Tags))}
	traces, err := jaeger.ProtoToTraces([]*model.Batch{batch})
	if err != nil {
		r.skip(r.position, malformed(err))
		return
	}
	r.add(traces, len(text))
}

// unmarshal keeps every digit of a large integer.
func unmarshal(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func (s *jaegerSpan) model() (*model.Span, error) {
	trace, traceErr := model.TraceIDFromString(s.TraceID)
	id, idErr := model.SpanIDFromString(s.SpanID)
	// Tools that edit JSON can write a whole number with a point or an exponent. Microseconds fit a float.
	start, startErr := s.StartTime.Float64()
	length, lengthErr := s.Duration.Float64()
	span := &model.Span{
		TraceID: trace, SpanID: id, OperationName: s.OperationName, Tags: modelTags(s.Tags),
		StartTime: time.UnixMicro(int64(start)), Duration: time.Duration(length) * time.Microsecond,
	}
	err := cmp.Or(traceErr, idErr, startErr, lengthErr)
	for _, reference := range s.References {
		trace, traceErr := model.TraceIDFromString(reference.TraceID)
		id, idErr := model.SpanIDFromString(reference.SpanID)
		kind := model.SpanRefType(model.SpanRefType_value[reference.RefType])
		span.References = append(span.References, model.SpanRef{TraceID: trace, SpanID: id, RefType: kind})
		err = cmp.Or(err, traceErr, idErr)
	}
	return span, err
}

func modelTags(tags []jaegerTag) (converted []model.KeyValue) {
	for _, tag := range tags {
		converted = append(converted, tag.model())
	}
	return converted
}

func (t jaegerTag) model() model.KeyValue {
	switch value := t.Value.(type) {
	case bool:
		return model.Bool(t.Key, value)
	case json.Number:
		if integer, err := value.Int64(); err == nil && t.Type != "float64" {
			return model.Int64(t.Key, integer)
		}
		if number, err := value.Float64(); err == nil {
			return model.Float64(t.Key, number)
		}
	}
	return model.String(t.Key, fmt.Sprint(t.Value))
}
