package delivery

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errRejected = status.Error(codes.InvalidArgument, "bad span")

// spans returns read-only traces with a span for each letter.
func spans(letters string) ptrace.Traces {
	traces := ptrace.NewTraces()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, letter := range letters {
		span := list.AppendEmpty()
		span.SetName(string(letter))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	}
	traces.MarkReadOnly()
	return traces
}

// letters is the reverse of spans. A probe is a question mark.
func letters(traces ptrace.Traces) string {
	var text strings.Builder
	for _, rs := range traces.ResourceSpans().All() {
		for _, span := range rs.ScopeSpans().At(0).Spans().All() {
			text.WriteString(span.Name())
		}
	}
	return strings.ReplaceAll(text.String(), ProbeName, "?")
}

type result struct {
	tried, accepted []string
	dropped         int
	// rest is what the error gave back.
	rest string
}

// deliver sends spans to a back end that answers each request with judge.
func deliver(t *testing.T, sent string, maxSpans int, judge func(request string) error) (got result) {
	t.Helper()
	sender := Sender{MaxSpans: maxSpans, Accepted: func() {}}
	sender.Send = func(_ context.Context, traces ptrace.Traces) error {
		request := letters(traces)
		got.tried = append(got.tried, request)
		err := judge(request)
		if err == nil {
			got.accepted = append(got.accepted, request)
		}
		return err
	}
	sender.Dropped = func(_ context.Context, count int, cause error) {
		assert.ErrorIs(t, cause, errRejected)
		got.dropped += count
	}
	if err := sender.Deliver(t.Context(), spans(sent)); err != nil {
		assert.False(t, consumererror.IsPermanent(err))
		var rest consumererror.Traces
		require.ErrorAs(t, err, &rest)
		got.rest = letters(rest.Data())
	}
	return got
}

// failing fails each request that has one of some letters.
func failing(some string, err error) func(string) error {
	return func(request string) error {
		if strings.ContainsAny(request, some) {
			return err
		}
		return nil
	}
}

func TestRequestsKeepTheOrderAndTheLimit(t *testing.T) {
	assert.Equal(t, []string{"abcdefg"}, deliver(t, "abcdefg", 0, failing("", nil)).accepted)
	assert.Equal(t, []string{"abc", "de", "fg"}, deliver(t, "abcdefg", 3, failing("", nil)).accepted)
	assert.Empty(t, deliver(t, "", 0, failing("", nil)).tried)
}

func TestOnlyTheRejectedSpansAreDropped(t *testing.T) {
	got := deliver(t, "aXbcdXef", 0, failing("X", errRejected))
	assert.Equal(t, "abcdef", strings.Join(got.accepted, ""))
	assert.Equal(t, 2, got.dropped)
	assert.Empty(t, got.rest)
}

func TestALoneRejectedSpanIsDroppedOnlyAfterAProbeAndASecondTry(t *testing.T) {
	got := deliver(t, "X", 0, failing("X", errRejected))
	assert.Equal(t, result{tried: []string{"X", "?", "X"}, accepted: []string{"?"}, dropped: 1}, got)
}

func TestABackEndThatAcceptsNothingCostsNoSpanAndFewRequests(t *testing.T) {
	sent := strings.Repeat("abcde", 2000)
	got := deliver(t, sent, 0, func(string) error { return errRejected })
	assert.Zero(t, got.dropped)
	assert.Equal(t, sent, got.rest)
	assert.Len(t, got.tried, earlyProbeAfter+2)
}

func TestAnyOtherErrorGivesBackExactlyTheRest(t *testing.T) {
	for _, err := range []error{
		status.Error(codes.Unavailable, "down"),
		status.Error(codes.ResourceExhausted, "slow down"),
		consumererror.NewPermanent(status.Error(codes.Unauthenticated, "wrong key")),
	} {
		got := deliver(t, "abcdefgh", 2, failing("f", err))
		assert.Equal(t, result{tried: []string{"ab", "cd", "ef"}, accepted: []string{"ab", "cd"}, rest: "efgh"}, got)
	}
}

func TestAnOutageDuringTheSecondTryKeepsTheSpan(t *testing.T) {
	answers := []error{errRejected, nil, status.Error(codes.Unavailable, "down")}
	got := deliver(t, "Xa", 1, func(string) error {
		answer := answers[0]
		answers = slices.Delete(answers, 0, 1)
		return answer
	})
	assert.Equal(t, result{tried: []string{"X", "a", "X"}, accepted: []string{"a"}, rest: "X"}, got)
}
