package serverspan

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// clockSlack is how far a figure may exceed its span, since they come from different clocks.
const clockSlack = int64(time.Millisecond)

// figures are a span's durations in nanoseconds, and its counts. Those that it
// lacks, or that cannot be true, are event.Unknown.
type figures struct {
	queue, prefill, decode                  int64
	firstToken, endToEnd                    int64
	inputTokens, cachedTokens, outputTokens int64
}

// ending says how a request ended. A field is empty if the span does not tell.
type ending struct {
	outcome, finishReason, errorType string
}

// durations reads a span's durations.
type durations struct {
	attrs  pcommon.Map
	length int64
	// impossible is whether one was negative, or longer than the span.
	impossible bool
}

func (d *durations) read(key string) int64 {
	seconds, given := number(d.attrs, key)
	if !given {
		return event.Unknown
	}
	if nanoseconds := math.Round(seconds * 1e9); nanoseconds >= 0 && nanoseconds <= float64(d.length+clockSlack) {
		return int64(nanoseconds)
	}
	d.impossible = true
	return event.Unknown
}

// number also reads one that a back end has stored as text.
func number(attrs pcommon.Map, key string) (float64, bool) {
	if value, ok := semconv.Number(attrs, key); ok {
		return value, true
	}
	text := semconv.Text(attrs, key)
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}

// count returns the first count that is given under one of its names.
func count(attrs pcommon.Map, keys ...string) int64 {
	for _, key := range keys {
		if value, ok := number(attrs, key); ok && value >= 0 && value <= math.MaxInt32 {
			return int64(value)
		}
	}
	return event.Unknown
}

func readFigures(s ptrace.Span, sender *engine.Engine) (figures, ending) {
	attrs := s.Attributes()
	d := durations{attrs: attrs, length: int64(s.EndTimestamp() - s.StartTimestamp())}
	f := figures{
		queue:        d.read(semconv.TimeInQueue),
		prefill:      d.read(semconv.TimeInPrefill),
		decode:       d.read(semconv.TimeInDecode),
		firstToken:   d.read(semconv.TimeToFirstToken),
		endToEnd:     d.read(semconv.EndToEnd),
		inputTokens:  count(attrs, "gen_ai.usage.prompt_tokens", "gen_ai.usage.input_tokens"),
		cachedTokens: count(attrs, "gen_ai.usage.cached_tokens", "gen_ai.usage.cache_read.input_tokens"),
		outputTokens: count(attrs, "gen_ai.usage.completion_tokens", "gen_ai.usage.output_tokens"),
	}
	// vLLM subtracts times that it never took, if the engine ended a request before its first token.
	e := readEnding(s, d.impossible && f.outputTokens == 0)
	switch {
	case e.outcome == semconv.Aborted && f.outputTokens == 0:
		f.prefill, f.decode, f.firstToken = event.Unknown, event.Unknown, event.Unknown
	case sender.PrefillIncludesQueue:
		f.completeWithoutQueue(d.length)
	case !d.impossible:
		f.completeFromQueue()
	}
	if f.outputTokens == 1 {
		f.decode = 0
	}
	if sender.SendsSpanOnAnyEnd && e == (ending{outcome: semconv.Completed}) {
		e.outcome = "" // It names the reason if it knows one.
	}
	return f, e
}

// completeFromQueue is for a server that gives no later phase, and counts the queue from the arrival.
func (f *figures) completeFromQueue() {
	onlyQueue := f.prefill == event.Unknown && f.decode == event.Unknown
	if onlyQueue && 0 <= f.queue && f.queue <= f.firstToken && f.firstToken <= f.endToEnd {
		f.prefill, f.decode = f.firstToken-f.queue, f.endToEnd-f.firstToken
	}
}

// completeWithoutQueue drops a prefill that includes the queue. The span lasts from the arrival to the last token.
func (f *figures) completeWithoutQueue(length int64) {
	if f.queue == event.Unknown {
		f.prefill = event.Unknown
	}
	if f.outputTokens > 1 && f.firstToken > length-clockSlack {
		f.firstToken, f.decode = event.Unknown, event.Unknown // It was not streamed, so that is the time of its last token.
	}
	if f.endToEnd == event.Unknown {
		f.endToEnd = length
	}
	if f.decode == event.Unknown && 0 <= f.firstToken && f.firstToken <= f.endToEnd {
		f.decode = f.endToEnd - f.firstToken
	}
}

func readEnding(s ptrace.Span, neverRan bool) ending {
	e := ending{outcome: semconv.Completed, finishReason: finishReason(s.Attributes())}
	errorType := event.ShortText(semconv.Text(s.Attributes(), semconv.ErrorType))
	aborted := strings.HasPrefix(e.finishReason, "abort")
	saysError := s.Status().Code() == ptrace.StatusCodeError || errorType != "" || e.finishReason == semconv.FinishedByError
	if saysError || (neverRan && !aborted) {
		e.errorType = cmp.Or(errorType, semconv.FinishedByError)
	}
	if aborted || e.errorType != "" {
		e.outcome = semconv.Aborted
	}
	return e
}

// finishReason returns the first one. SGLang writes the list as JSON in a text.
func finishReason(attrs pcommon.Map) string {
	for _, key := range [...]string{"gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"} {
		if value, ok := attrs.Get(key); ok {
			first, _, _ := strings.Cut(value.AsString(), ",")
			return event.ShortText(strings.Trim(first, `[]"' `))
		}
	}
	return ""
}
