package serverspan

import (
	"iter"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/engine"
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

// span is what is kept of a server's span. Figures that it lacks are event.Unknown.
type span struct {
	engine     *engine.Engine
	ref        ids.Ref
	id         string
	start, end int64
	// resource is that of the spans that are derived from it.
	resource pcommon.Map
	came     time.Time

	queue, prefill, decode    int64
	firstToken, endToEnd      int64
	inputTokens, outputTokens int64
	// paired is set once its request has been found.
	paired bool
}

// serverSpans yields those that no processor has seen yet.
func serverSpans(traces ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					if isServerSpan(s) && !yield(rs.Resource(), s) {
						return
					}
				}
			}
		}
	}
}

func isServerSpan(s ptrace.Span) bool {
	if engineOf(s) == nil || semconv.Flag(s.Attributes(), semconv.NativeSeen) {
		return false
	}
	timely := s.StartTimestamp() > 0 && s.StartTimestamp() <= s.EndTimestamp() && s.EndTimestamp() <= event.LatestTime
	return timely && semconv.Text(s.Attributes(), keyID) != ""
}

// engineOf returns the engine that gives its requests' spans this name, or nil.
func engineOf(s ptrace.Span) *engine.Engine {
	for _, e := range engine.All {
		if e.RequestSpan != "" && e.RequestSpan == s.Name() {
			return e
		}
	}
	return nil
}

func newSpan(s ptrace.Span) *span {
	scaled := func(key string, scale float64) int64 {
		value, ok := semconv.Number(s.Attributes(), key)
		if value *= scale; ok && value >= 0 && value < event.LatestTime/8 {
			return int64(math.Round(value))
		}
		return event.Unknown
	}
	return &span{
		engine:       engineOf(s),
		ref:          ids.Of(s),
		id:           event.ShortText(semconv.Text(s.Attributes(), keyID)),
		start:        int64(s.StartTimestamp()),
		end:          int64(s.EndTimestamp()),
		came:         time.Now(),
		queue:        scaled(semconv.TimeInQueue, 1e9),
		prefill:      scaled(semconv.TimeInPrefill, 1e9),
		decode:       scaled(semconv.TimeInDecode, 1e9),
		firstToken:   scaled(semconv.TimeToFirstToken, 1e9),
		endToEnd:     scaled(semconv.EndToEnd, 1e9),
		inputTokens:  scaled(keyInputTokens, 1),
		outputTokens: scaled(keyOutputTokens, 1),
	}
}

func inheritedResource(resource pcommon.Resource, sender *engine.Engine) pcommon.Map {
	attrs := pcommon.NewMap()
	resource.Attributes().CopyTo(attrs)
	for _, key := range [...]string{semconv.ServiceName, semconv.Engine} {
		if _, set := attrs.Get(key); !set {
			attrs.PutStr(key, sender.Name)
		}
	}
	return attrs
}

// request returns the request as the span tells of it.
func (s *span) request() *render.ServerRequest {
	r := &render.ServerRequest{
		Parent: s.ref, Source: s.engine.RequestSpan, Start: s.start, End: s.end,
		ID: s.id, ResponseID: s.engine.ResponseID(s.engine.ParseID(s.id).FrontEndIDs[0]),
		InputTokens: s.inputTokens, OutputTokens: s.outputTokens,
		Queue: s.queue, Prefill: s.prefill, Decode: s.decode, FirstToken: s.firstToken, EndToEnd: s.endToEnd,
	}
	onlyQueue := s.prefill == event.Unknown && s.decode == event.Unknown
	if onlyQueue && 0 <= s.queue && s.queue <= s.firstToken && s.firstToken <= s.endToEnd {
		// A server that gives no later phase counts the queue from the arrival.
		r.Prefill, r.Decode = s.firstToken-s.queue, s.endToEnd-s.firstToken
	}
	if s.outputTokens == 1 {
		r.Decode = 0
	}
	r.Phases = layOutPhases(r)
	return r
}

// layOutPhases works backwards from the first token. It returns none if a figure is
// missing, or if they do not fit.
func layOutPhases(r *render.ServerRequest) (phases []requests.Phase) {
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
