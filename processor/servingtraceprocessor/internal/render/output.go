// Package render builds the spans of settled steps and closed requests.
package render

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/version"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Output collects spans, under one resource for each host.
type Output struct {
	Omit Omit

	traces ptrace.Traces
	// resource returns the attributes that a host's spans inherit.
	resource func(host string) pcommon.Map
	hosts    map[string]ptrace.SpanSlice
	// providers holds the engine's name for each host.
	providers map[string]string
	// spanCount is how many it has added.
	spanCount int
	// values is reused from span to span.
	values measure.Values
}

// NewOutput returns an Output that appends to traces.
func NewOutput(traces ptrace.Traces, resource func(host string) pcommon.Map) *Output {
	return &Output{traces: traces, resource: resource, hosts: map[string]ptrace.SpanSlice{}, providers: map[string]string{}}
}

func (o *Output) spans(host string) ptrace.SpanSlice {
	spans, ok := o.hosts[host]
	if !ok {
		rs := o.traces.ResourceSpans().AppendEmpty()
		attrs := rs.Resource().Attributes()
		o.resource(host).CopyTo(attrs)
		if _, set := attrs.Get(semconv.HostName); !set {
			attrs.PutStr(semconv.HostName, host)
		}
		scope := rs.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(semconv.Scope)
		scope.Scope().SetVersion(version.Number)
		spans = scope.Spans()
		o.hosts[host] = spans
		o.providers[host] = semconv.Text(attrs, semconv.Engine)
	}
	return spans
}

func (o *Output) emptyValues() *measure.Values {
	o.values = o.values[:0]
	return &o.values
}

// SpanCount returns how many spans it has added.
func (o *Output) SpanCount() int { return o.spanCount }

func (o *Output) newTree(host string, root ids.Ref) *tree {
	return &tree{output: o, spans: o.spans(host), root: root}
}

// tree adds the spans of one root.
type tree struct {
	output   *Output
	spans    ptrace.SpanSlice
	root     ids.Ref
	children int
}

func (t *tree) addRoot(name string, start, end int64, attributes int) ptrace.Span {
	return t.add(t.root, name, start, end, attributes)
}

func (t *tree) addChild(parent ptrace.Span, name string, start, end int64, attributes int) ptrace.Span {
	t.children++
	span := t.add(t.root.Child(t.children), name, start, end, attributes)
	span.SetParentSpanID(parent.SpanID())
	return span
}

func (t *tree) add(ref ids.Ref, name string, start, end int64, attributes int) ptrace.Span {
	t.output.spanCount++
	span := t.spans.AppendEmpty()
	span.SetTraceID(ref.Trace)
	span.SetSpanID(ref.SpanID())
	span.SetName(name)
	span.SetKind(ptrace.SpanKindInternal)
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))
	span.Attributes().EnsureCapacity(attributes)
	return span
}

// Link adds a link from one span to another.
func Link(span ptrace.Span, to ids.Ref) ptrace.SpanLink {
	l := span.Links().AppendEmpty()
	l.SetTraceID(to.Trace)
	l.SetSpanID(to.SpanID())
	return l
}

// addNoted adds a child whose attributes are notes, and reports whether to put them.
func (t *tree) addNoted(parent ptrace.Span, name string, start, end int64, attributes int) (ptrace.Span, bool) {
	if t.output.Omit.Notes {
		return t.addChild(parent, name, start, end, 0), false
	}
	return t.addChild(parent, name, start, end, attributes), true
}

func (t *tree) link(span ptrace.Span, to ids.Ref) {
	if !t.output.Omit.Links {
		Link(span, to)
	}
}

// linkStep marks the link, so that it can be stripped along with the steps.
func (t *tree) linkStep(span ptrace.Span, to ids.Ref) {
	if !t.output.Omit.Links {
		Link(span, to).Attributes().PutStr(semconv.LinkTarget, semconv.Step)
	}
}

// putText leaves out an empty text.
func putText(attrs pcommon.Map, key, text string) {
	if text != "" {
		attrs.PutStr(key, text)
	}
}

// putFlag leaves out a flag that is not set.
func putFlag(attrs pcommon.Map, key string, set bool) {
	if set {
		attrs.PutBool(key, true)
	}
}

func putNonZero(attrs pcommon.Map, key string, number int64) {
	if number != 0 {
		attrs.PutInt(key, number)
	}
}

func putSeconds(attrs pcommon.Map, key string, nanoseconds int64) {
	attrs.PutDouble(key, float64(nanoseconds)/1e9)
}
