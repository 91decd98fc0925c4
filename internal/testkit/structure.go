package testkit

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var phaseNames = []string{"ingress", "queue", "kv_transfer", "prefill", "decode", "egress"}

// Phases returns a request's phases in order.
func (s *Span) Phases() Spans {
	return slices.DeleteFunc(slices.Clone(s.Children), func(child *Span) bool { return !slices.Contains(phaseNames, child.Name) })
}

// CheckStructure checks what docs/spans.md promises of any output.
func CheckStructure(t testing.TB, spans Spans) {
	t.Helper()
	byID := map[string]*Span{}
	for _, span := range spans {
		assert.Nil(t, byID[span.ID], "a span id repeats")
		byID[span.ID] = span
	}
	for _, span := range spans {
		assert.True(t, 0 < span.Start && span.Start <= span.End, span)
		for _, link := range span.Links {
			assert.NotNil(t, byID[link], "a link leads nowhere: %v", span)
		}
		switch span.Name {
		case "request", "step":
			checkRoot(t, span)
		case "dispatch", "llm_request":
		default:
			if parent := byID[span.Parent]; assert.NotNil(t, parent, "no parent: %v", span) {
				assert.Equal(t, parent.Trace, span.Trace)
				assert.True(t, span.Start >= parent.Start && span.End <= parent.End, "%v sticks out of %v", span, parent)
			}
		}
		if span.Name == "prefill_step" {
			assert.Len(t, span.Links, 1, span)
		}
	}
}

func checkRoot(t testing.TB, root *Span) {
	t.Helper()
	for _, key := range []string{"service.name", "host.name", "serving.engine"} {
		assert.NotEmpty(t, root.Resource[key], key)
	}
	below := root.Descendants()
	if root.Name == "step" {
		for _, span := range below {
			assert.Equal(t, root.Attrs["serving.step.notable"], span.Attrs["serving.step.notable"], span)
		}
		return
	}
	assert.Less(t, len(below), 100, root)
	checkBudget(t, root)
	at := root.Start
	for _, phase := range root.Phases() {
		assert.Equal(t, at, phase.Start, "%s does not follow on the phase before it in %v", phase.Name, root)
		at = phase.End
	}
	if len(root.Phases()) > 0 {
		assert.Equal(t, root.End, at, "the phases end before %v", root)
	}
}

func checkBudget(t testing.TB, request *Span) {
	t.Helper()
	total := 0.0
	for key := range request.Attrs {
		if strings.HasPrefix(key, "serving.request.time.") {
			assert.Positive(t, request.Number(key), "%s of %v", key, request)
			total += request.Number(key)
		}
	}
	assert.InDelta(t, request.Seconds(), total, 1e-6, "the budget of %v", request)
	for _, phase := range []string{"ingress", "queue", "kv_transfer", "egress"} {
		seconds := 0.0
		for _, span := range request.Children.Named(phase) {
			seconds += span.Seconds()
		}
		assert.InDelta(t, seconds, request.Number("serving.request.time."+phase), 1e-6, "%s of %v", phase, request)
	}
}
