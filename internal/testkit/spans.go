package testkit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Span is a span in a form that is easy to compare and to walk.
type Span struct {
	Trace, ID, Parent, Name string
	Start, End              int64
	Attrs, Resource         map[string]any
	// Links holds the ids of the spans that it links to.
	Links    []string
	Children Spans
}

// Spans is a list of spans in order of their start.
type Spans []*Span

// Seconds returns the span's duration.
func (s *Span) Seconds() float64 { return float64(s.End-s.Start) / 1e9 }

// Number returns a numeric attribute, or zero.
func (s *Span) Number(key string) float64 {
	if integer, ok := s.Attrs[key].(int64); ok {
		return float64(integer)
	}
	value, _ := s.Attrs[key].(float64)
	return value
}

// Child returns the first child with a name, or nil.
func (s *Span) Child(name string) *Span {
	if found := s.Children.Named(name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Descendants returns every span below it.
func (s *Span) Descendants() (all Spans) {
	for _, child := range s.Children {
		all = append(append(all, child), child.Descendants()...)
	}
	return all
}

// String gives all of the span's own content.
func (s *Span) String() string {
	return fmt.Sprint(s.Name, " ", s.Trace, " ", s.ID, " ", s.Parent, " ", s.Start, s.End, s.Attrs, s.Resource, s.Links)
}

// Named returns the spans with a name.
func (s Spans) Named(name string) Spans {
	return slices.DeleteFunc(slices.Clone(s), func(span *Span) bool { return span.Name != name })
}

// Requests returns the request spans with an id.
func (s Spans) Requests(id string) Spans {
	return slices.DeleteFunc(s.Named("request"), func(span *Span) bool { return span.Attrs["serving.request.id"] != id })
}

// Names returns the spans' names.
func (s Spans) Names() (names []string) {
	for _, span := range s {
		names = append(names, span.Name)
	}
	return names
}

// Sink collects spans. It is a consumer, and safe for concurrent use.
type Sink struct {
	mutex sync.Mutex
	spans []Span
}

// Capabilities implements consumer.Traces.
func (*Sink) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces implements consumer.Traces.
func (s *Sink) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, rs := range traces.ResourceSpans().All() {
		resource := rs.Resource().Attributes().AsRaw()
		for _, scope := range rs.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				flat := Span{
					Trace: span.TraceID().String(), ID: span.SpanID().String(), Parent: span.ParentSpanID().String(), Name: span.Name(),
					Start: int64(span.StartTimestamp()), End: int64(span.EndTimestamp()), Attrs: span.Attributes().AsRaw(), Resource: resource,
				}
				for _, link := range span.Links().All() {
					flat.Links = append(flat.Links, link.SpanID().String())
				}
				s.spans = append(s.spans, flat)
			}
		}
	}
	return nil
}

// Count returns how many spans have come, repeats included.
func (s *Sink) Count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.spans)
}

// Spans returns what has come, repeats included, with children under their parents.
func (s *Sink) Spans() Spans {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	spans := make(Spans, len(s.spans))
	byID := map[string]*Span{}
	for i, span := range s.spans {
		spans[i], byID[span.Trace+span.ID] = &span, &span
	}
	slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	for _, span := range spans {
		if parent := byID[span.Trace+span.Parent]; parent != nil {
			parent.Children = append(parent.Children, span)
		}
	}
	return spans
}

// ReadSpans reads a file of OTLP/JSON lines.
func ReadSpans(t testing.TB, path string) Spans {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var sink Sink
	for line := range bytes.Lines(data) {
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		require.NoError(t, err)
		require.NoError(t, sink.ConsumeTraces(context.Background(), traces))
	}
	return sink.Spans()
}

// Difference describes how two sets of spans differ, or returns "". Identical
// repeats do not count; one id with two contents does.
func Difference(want, got Spans) string {
	set := func(spans Spans) map[string]bool {
		contents := map[string]bool{}
		for _, span := range spans {
			contents[span.String()] = true
		}
		return contents
	}
	missing, extra := set(want), set(got)
	for content := range missing {
		if extra[content] {
			delete(missing, content)
			delete(extra, content)
		}
	}
	if len(missing)+len(extra) == 0 {
		return ""
	}
	sample := func(contents map[string]bool) []string {
		return slices.Sorted(maps.Keys(contents))[:min(len(contents), 3)]
	}
	return fmt.Sprintf("%d of %d spans are missing, such as\n%q\n%d are extra, such as\n%q", len(missing), len(want), sample(missing), len(extra), sample(extra))
}

// RequireSame fails the test unless Difference finds none.
func RequireSame(t testing.TB, want, got Spans) {
	t.Helper()
	require.NotEmpty(t, want)
	if difference := Difference(want, got); difference != "" {
		t.Fatal(difference)
	}
}
