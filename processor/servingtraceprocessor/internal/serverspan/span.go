// Package serverspan deals with the llm_request spans that a server sends itself. It
// pairs each with the recorded request, or else derives the phases from it.
package serverspan

import (
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

const (
	keyID           = "gen_ai.request.id"
	keyInputTokens  = "gen_ai.usage.prompt_tokens"
	keyOutputTokens = "gen_ai.usage.completion_tokens"
)

// span is what is kept of an llm_request. Durations that it lacks are event.Unknown.
type span struct {
	ref        ids.Ref
	id         string
	start, end int64
	resource   pcommon.Map
	came       time.Time

	queue, prefill, decode, firstToken, endToEnd int64
	inputTokens, outputTokens                    int64
	// paired is set once its request has been found.
	paired bool
}

func isNative(s ptrace.Span) bool {
	return s.Name() == semconv.NativeRequest && semconv.Text(s.Attributes(), keyID) != "" && !semconv.Flag(s.Attributes(), semconv.NativeSeen) &&
		s.StartTimestamp() > 0 && s.StartTimestamp() <= s.EndTimestamp() && s.EndTimestamp() <= event.LatestTime
}

func newSpan(s ptrace.Span, resource pcommon.Map) *span {
	scaled := func(key string, scale float64) int64 {
		value, ok := semconv.Number(s.Attributes(), key)
		if value *= scale; ok && value >= 0 && value < event.LatestTime/8 {
			return int64(math.Round(value))
		}
		return event.Unknown
	}
	return &span{
		ref: ids.Of(s), id: semconv.Text(s.Attributes(), keyID), resource: resource, came: time.Now(),
		start: int64(s.StartTimestamp()), end: int64(s.EndTimestamp()),
		queue: scaled(semconv.TimeInQueue, 1e9), prefill: scaled(semconv.TimeInPrefill, 1e9), decode: scaled(semconv.TimeInDecode, 1e9),
		firstToken: scaled(semconv.TimeToFirstToken, 1e9), endToEnd: scaled(semconv.EndToEnd, 1e9),
		inputTokens: scaled(keyInputTokens, 1), outputTokens: scaled(keyOutputTokens, 1),
	}
}

// reported returns the request as the span tells of it.
func (s *span) reported() render.Reported {
	r := render.Reported{
		Parent: s.ref, ID: s.id, Start: s.start, End: s.end, InputTokens: s.inputTokens, OutputTokens: s.outputTokens,
		Queue: s.queue, Prefill: s.prefill, Decode: s.decode, FirstToken: s.firstToken, EndToEnd: s.endToEnd,
	}
	if s.prefill == event.Unknown && s.decode == event.Unknown && 0 <= s.queue && s.queue <= s.firstToken && s.firstToken <= s.endToEnd {
		// The V0 engine counts the queue from the arrival, and gives no later phase.
		r.Prefill, r.Decode = s.firstToken-s.queue, s.endToEnd-s.firstToken
	}
	if s.outputTokens == 1 {
		r.Decode = 0
	}
	r.Phases = place(r)
	return r
}

// place lays the phases out backwards from the first token. It returns none if
// a figure is missing, or if they do not fit.
func place(r render.Reported) (phases []requests.Phase) {
	if min(r.Queue, r.Prefill, r.Decode, r.FirstToken) < 0 {
		return nil
	}
	// The front end stamps the first token when it gets round to it. Where decode
	// would then outlast the request, the engine had the token that much sooner.
	firstToken := min(r.Start+r.FirstToken, r.End-r.Decode)
	queued := firstToken - r.Prefill - r.Queue
	if queued < r.Start {
		return nil
	}
	bounds := [...]int64{r.Start, queued, queued + r.Queue, firstToken, firstToken + r.Decode, r.End}
	for i, name := range [...]string{semconv.Ingress, semconv.Queue, semconv.Prefill, semconv.Decode, semconv.Egress} {
		if bounds[i+1] > bounds[i] {
			phases = append(phases, requests.Phase{Name: name, Start: bounds[i], End: bounds[i+1], Whole: true})
		}
	}
	return phases
}
