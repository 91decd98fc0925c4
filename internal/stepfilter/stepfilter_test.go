package stepfilter_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// sample returns read-only traces: a request with two links and two steps of ours,
// and under another resource a span of another scope that looks like a step.
func sample() ptrace.Traces {
	traces := ptrace.NewTraces()
	addScope := func(name string) ptrace.SpanSlice {
		rs := traces.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl("resource of " + name)
		rs.Resource().Attributes().PutStr(semconv.ServiceName, name)
		scope := rs.ScopeSpans().AppendEmpty()
		scope.SetSchemaUrl("scope of " + name)
		scope.Scope().SetName(name)
		return scope.Spans()
	}
	addStep := func(spans ptrace.SpanSlice, name string, notable bool) {
		span := spans.AppendEmpty()
		span.SetName(name)
		span.Attributes().PutBool(semconv.StepNotable, notable)
	}
	ours := addScope(semconv.Scope)
	request := ours.AppendEmpty()
	request.SetName("request")
	for _, target := range []string{semconv.Step, semconv.Request} {
		request.Links().AppendEmpty().Attributes().PutStr(semconv.LinkTarget, target)
	}
	addStep(ours, "notable", true)
	addStep(ours, "plain", false)
	addStep(addScope("other"), "foreign", false)
	traces.MarkReadOnly()
	return traces
}

// outline lists each span's name, and after it the targets of its links.
func outline(traces ptrace.Traces) (items []string) {
	for _, rs := range traces.ResourceSpans().All() {
		for _, span := range rs.ScopeSpans().At(0).Spans().All() {
			items = append(items, span.Name())
			for _, link := range span.Links().All() {
				target, _ := link.Attributes().Get(semconv.LinkTarget)
				items = append(items, "->"+target.Str())
			}
		}
	}
	return items
}

func TestOnlyOurStepsAndTheLinksToThemAreLeftOut(t *testing.T) {
	for steps, want := range map[stepfilter.Steps][]string{
		stepfilter.All:     {"request", "->step", "->request", "notable", "plain", "foreign"},
		stepfilter.Notable: {"request", "->step", "->request", "notable", "foreign"},
		stepfilter.None:    {"request", "->request", "foreign"},
	} {
		require.NoError(t, steps.Validate())
		assert.Equal(t, want, outline(steps.Apply(sample())), steps)
	}
}

func TestAnUnknownChoiceIsRefusedWithTheKnownOnes(t *testing.T) {
	assert.EqualError(t, stepfilter.Steps("slow").Validate(), `"slow" is not one of all, notable and none`)
}

func TestSelectKeepsASpansResourceAndScopeAndNoEmptyOnes(t *testing.T) {
	traces := sample()
	selected := stepfilter.Select(traces, func(_ ptrace.ScopeSpans, span ptrace.Span) bool {
		return span.Name() == "foreign"
	})
	want := ptrace.NewTraces()
	traces.ResourceSpans().At(1).CopyTo(want.ResourceSpans().AppendEmpty())
	assert.Equal(t, want, selected)
}
