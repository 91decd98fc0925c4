package semconv_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestDerivedYieldsOnlyOurSpansEachWithItsResource(t *testing.T) {
	traces := ptrace.NewTraces()
	for _, host := range []string{"a", "b", "c"} {
		rs := traces.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr("host.name", host)
		for _, name := range []string{"vllm", "servingtrace"} {
			scope := rs.ScopeSpans().AppendEmpty()
			scope.Scope().SetName(name)
			scope.Spans().AppendEmpty().SetName("by " + name)
		}
	}
	var found []string
	for resource, span := range semconv.Derived(traces) {
		found = append(found, semconv.Text(resource, semconv.HostName)+" "+span.Name())
		if len(found) == 2 {
			break
		}
	}
	assert.Equal(t, []string{"a by servingtrace", "b by servingtrace"}, found)
}

func TestAnAttributeOfAnotherTypeReadsAsAbsent(t *testing.T) {
	attrs := pcommon.NewMap()
	require.NoError(t, attrs.FromRaw(map[string]any{"text": "7", "int": 7, "double": 0.5, "yes": true, "no": false}))
	type readings struct {
		text           string
		number         float64
		isNumber, flag bool
	}
	for key, want := range map[string]readings{
		"text":   {text: "7"},
		"int":    {number: 7, isNumber: true},
		"double": {number: 0.5, isNumber: true},
		"yes":    {flag: true},
		"no":     {},
		"absent": {},
	} {
		got := readings{text: semconv.Text(attrs, key), flag: semconv.Flag(attrs, key)}
		got.number, got.isNumber = semconv.Number(attrs, key)
		assert.Equal(t, want, got, key)
	}
}

func TestDerivedNamesAreToldFromThoseOfStages(t *testing.T) {
	for name, want := range map[string]bool{"request": true, "stall": true, "execute_model": true, "forward": false} {
		assert.Equal(t, want, semconv.IsDerivedName(name), name)
	}
}
