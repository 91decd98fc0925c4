package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// These tests are of what only version 2 of the recorder's files gives.

// requestsFrom returns the requests whose ids begin so, and that have a role or none.
func requestsFrom(spans testkit.Spans, prefix string, role any) (found testkit.Spans) {
	for _, s := range spans.Named(semconv.Request) {
		if strings.HasPrefix(s.Attrs[semconv.RequestID].(string), prefix) && s.Attrs[semconv.Role] == role {
			found = append(found, s)
		}
	}
	return found
}

func TestDisaggregationNeedsNoConfiguration(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "format2-disaggregated"))
	prefill := only(t, requestsFrom(spans, "cmpl-local-hit-", semconv.Prefill))
	decode := only(t, requestsFrom(spans, "cmpl-local-hit-", semconv.Decode))
	assert.Equal(t, prefill.Trace, decode.Trace)
	// Of its 70 tokens the decode server had two blocks, and computes the last one again.
	assert.EqualValues(t, 69, decode.Attrs[semconv.CachedTokens])
	assert.EqualValues(t, 69-32, decode.Attrs[semconv.RemoteCachedTokens])

	slowest := only(t, requestsFrom(spans, "cmpl-plain-5-", semconv.Decode)).Child(semconv.KVTransfer)
	assert.InDelta(t, 0.39, float64(slowest.End-slowest.Start)/1e9, 0.03, "its pull took 360 ms, and ends with a step")
	failed := only(t, requestsFrom(spans, "cmpl-failed-", semconv.Decode))
	assert.Equal(t, semconv.Aborted, failed.Attrs[semconv.Outcome])
	assert.NotNil(t, failed.Child(semconv.KVTransfer))
}

func TestAcceptedDraftsAccountForTheTokensBeyondOneAStep(t *testing.T) {
	accepted := 0.0
	for _, r := range requestsFrom(derive(t, testkit.Prof(t, "format2-disaggregated-spec")), "", semconv.Decode) {
		assert.Equal(t, r.Number(semconv.OutputTokens)-r.Number(semconv.Steps), r.Number(semconv.AcceptedTokens), r)
		assert.GreaterOrEqual(t, r.Number(semconv.DraftTokens), r.Number(semconv.AcceptedTokens), r)
		accepted += r.Number(semconv.AcceptedTokens)
	}
	assert.Positive(t, accepted)
}

func TestALongLaunchIsTheHostTimeOfItsOwnStep(t *testing.T) {
	long := 0
	for _, step := range derive(t, testkit.Prof(t, "format2-stalled")).Named(semconv.Step) {
		tokens := step.Number(semconv.StepTokens)
		assert.Nil(t, step.Attrs[semconv.StepSlow], step)
		assert.Equal(t, tokens > 512, step.Number(semconv.StepHostTime) >= 0.2, step)
		if tokens > 800 {
			long++
			assert.InDelta(t, 0.060+0.0004*tokens, step.Number(semconv.StepDeviceTime), 0.005, "the pretended device's time")
		}
	}
	assert.Equal(t, 3, long)
}

func TestStreamedInputIsOneRequestWithAllItsChunks(t *testing.T) {
	session := only(t, derive(t, testkit.Prof(t, "format2-streamed-input")).Named(semconv.Request))
	assert.Subset(t, session.Attrs, map[string]any{
		semconv.InputTokens: int64(60), semconv.OutputTokens: int64(15), semconv.FurtherInputs: int64(2),
	})
	assert.NotContains(t, session.Attrs, semconv.TimePerOutputToken)
}

func TestTenantSettingsAndPrefixesReachTheSpans(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "format2-endpoints"))
	// These two have one prompt of 40 tokens, and the third another.
	reset, kept := only(t, requestsFrom(spans, "cmpl-reset-1-", nil)), only(t, requestsFrom(spans, "cmpl-kept-1-", nil))
	other := only(t, requestsFrom(spans, "cmpl-kept-0-", nil))
	firstID := func(s *testkit.Span) string { return strings.Split(s.Attrs[semconv.RequestPrefix].(string), ":")[0] }
	assert.Equal(t, firstID(reset), firstID(kept))
	assert.NotEqual(t, firstID(reset), firstID(other))

	assert.Equal(t, "acme", reset.Attrs[semconv.Tenant])
	assert.Positive(t, reset.Number(semconv.FirstTokenDelay))
	assert.Contains(t, reset.Resource[semconv.EngineVersion], "0.27")
	assert.Contains(t, reset.Resource[semconv.EngineSettings], " block-size=16 ")
}

func TestWithoutAFrontEndTheEngineGivesTheArrival(t *testing.T) {
	dir := testkit.Copy(t, "format2-terminated")
	frontEnd, err := filepath.Glob(filepath.Join(dir, "*-1-0000??.jsonl"))
	require.NoError(t, err)
	require.Len(t, frontEnd, 1)
	require.NoError(t, os.Remove(frontEnd[0]))

	requests := derive(t, dir).Named(semconv.Request)
	require.Len(t, requests.Names(), 5)
	for _, r := range requests {
		assert.NotContains(t, r.Attrs, semconv.Partial, r)
		assert.NotNil(t, r.Child(semconv.Ingress), r)
		assert.Positive(t, r.Number(semconv.TimeToFirstToken), r)
	}
}
