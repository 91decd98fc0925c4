package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// served is a vLLM request without a role.
type served struct {
	host, id              string
	start                 float64
	input, cached, output int
}

func requestsOf(all ...served) []*records.Request {
	spans := recordstest.New()
	for _, s := range all {
		spans.On(s.host, "vllm").Request(s.id, s.start, s.start+30, attrs{
			semconv.InputTokens: s.input, semconv.CachedTokens: s.cached, semconv.OutputTokens: s.output,
			semconv.Steps: s.output, semconv.TimeToFirstToken: 0.02, semconv.EndToEnd: 0.03,
		})
	}
	return spans.Recording().Requests
}

func TestOneIDOnTwoHostsPairsWithoutRoles(t *testing.T) {
	prefill := served{"p", "cmpl-a-0-aaaaaaaa", 0, 40, 0, 1}
	for _, output := range []int{1, 9} {
		decode := served{"d", "cmpl-a-0-bbbbbbbb", 40, 40, 39, output}
		for _, requests := range [][]*records.Request{requestsOf(prefill, decode), requestsOf(decode, prefill)} {
			require.Len(t, requests, 1)
			assert.Equal(t, "p", requests[0].PrefillHost)
			assert.Equal(t, records.Value(60), requests[0].FirstToken())
		}
	}
}

func TestRequestsThatOnlyShareAnIDStayApartAndWhole(t *testing.T) {
	first := served{"p", "cmpl-a-0", 0, 40, 0, 1}
	for why, second := range map[string]served{
		"one host":           {"p", "cmpl-a-0", 40, 40, 39, 9},
		"another prompt":     {"d", "cmpl-a-0", 40, 80, 79, 9},
		"computed it itself": {"d", "cmpl-a-0", 40, 40, 0, 9},
		"an hour later":      {"d", "cmpl-a-0", 3600e3, 40, 39, 9},
	} {
		requests := requestsOf(first, second)
		require.Len(t, requests, 2, why)
		for _, r := range requests {
			assert.Equal(t, records.Value(20), r.FirstToken(), why)
		}
	}
	assert.Len(t, requestsOf(served{"p", "0", 0, 40, 0, 1}, served{"d", "0", 40, 40, 39, 9}), 2, "offline runs count from 0")
}
