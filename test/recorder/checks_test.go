//go:build e2e

package recorder

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// answer is what a client was told of a request. Times that it did not take are zero.
type answer struct {
	ID                string
	Input, Output     float64
	Sent, First, Done int64
}

// checkAnswers holds the spans against what the clients saw.
func checkAnswers(t *testing.T, scenario, path string, spans testkit.Spans) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var answers []answer
	require.NoError(t, json.Unmarshal(data, &answers))
	require.NotEmpty(t, answers)
	var byClient, bySpan []float64
	for _, a := range answers {
		// Newer versions add a random suffix.
		found := slices.DeleteFunc(spans.Named("request"), func(s *testkit.Span) bool {
			return !strings.HasPrefix(s.Attrs["serving.request.id"].(string)+"-", a.ID+"-") || s.Attrs["serving.request.role"] == "prefill"
		})
		require.Len(t, found, 1, a.ID)
		checkAnswer(t, a, found[0])
		if a.First != 0 {
			byClient = append(byClient, time.Duration(a.First-a.Sent).Seconds())
			bySpan = append(bySpan, found[0].Number("gen_ai.latency.time_to_first_token"))
		}
	}
	if scenario == "crowd" {
		t.Logf("median time to first token: %.4f s by the clients, %.4f s by the spans", median(byClient), median(bySpan))
		assert.InEpsilon(t, median(byClient), median(bySpan), 0.15)
	}
}

func checkAnswer(t *testing.T, a answer, span *testkit.Span) {
	t.Helper()
	assert.Equal(t, a.Input, span.Number("gen_ai.usage.input_tokens"), span)
	assert.Equal(t, a.Output, span.Number("gen_ai.usage.output_tokens"), span)
	assert.Equal(t, "completed", span.Attrs["serving.request.outcome"], span)
	assert.Nil(t, span.Attrs["serving.request.partial"], span)
	if a.Sent != 0 {
		assert.Equal(t, "acme", span.Attrs["serving.request.tenant"], span)
		// The kernel's clock for sockets can be a tick behind.
		assert.GreaterOrEqual(t, span.Start, a.Sent-int64(10*time.Millisecond), span)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func checkNoCredential(t *testing.T, prof string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(prof, "*"))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(data), "not-to-be-written", path)
	}
}

// checkScenario requires that the load did what it is named for.
func checkScenario(t *testing.T, scenario string, shows func(*testkit.Span) bool, spans testkit.Spans) {
	t.Helper()
	assert.True(t, shows == nil || slices.ContainsFunc(spans, shows), "nothing shows %s", scenario)
	if scenario != "offline" && scenario != "streamed-input" {
		assert.True(t, slices.ContainsFunc(spans.Named("request"), func(s *testkit.Span) bool {
			inTrace := s.Trace == "0af7651916cd43dd8448eb211c80319c" && s.Parent == "b7ad6b7169203331"
			return inTrace && (s.Attrs["gen_ai.response.id"] == "cmpl-traced" || s.Attrs["serving.request.id"] == "traced")
		}), "the request with a traceparent is not in its caller's trace")
	}
}
