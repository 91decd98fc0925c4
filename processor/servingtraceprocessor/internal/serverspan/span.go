package serverspan

import (
	"iter"
	"strconv"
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

// span is what is kept of a server's span.
type span struct {
	engine *engine.Engine
	ref    ids.Ref
	// id is the request's, or empty. The span waits under key.
	id, key    string
	start, end int64
	// resource is that of the spans that are derived from it.
	resource pcommon.Map
	came     time.Time
	role     string
	figures
	ending
	// paired is set once its request has been found.
	paired bool
}

// serverSpans yields those that no processor has seen yet.
func serverSpans(traces ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for resource, s := range allSpans(traces) {
			if isServerSpan(s) && !yield(resource, s) {
				return
			}
		}
	}
}

func allSpans(traces ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for _, rs := range traces.ResourceSpans().All() {
			for _, scope := range rs.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					if !yield(rs.Resource(), s) {
						return
					}
				}
			}
		}
	}
}

func isServerSpan(s ptrace.Span) bool {
	return engine.OfRequestSpan(s) != nil && !semconv.Flag(s.Attributes(), semconv.NativeSeen) && event.HasTimes(s)
}

func newSpan(original ptrace.Span) *span {
	s := &span{
		engine: engine.OfRequestSpan(original),
		ref:    ids.Of(original),
		id:     event.ShortText(engine.RequestSpanID(original)),
		start:  int64(original.StartTimestamp()),
		end:    int64(original.EndTimestamp()),
		came:   time.Now(),
		role:   engine.RequestSpanRole(original),
	}
	if s.key = s.id; s.id == "" {
		s.key = timeKey(s.start)
	}
	s.figures, s.ending = readFigures(original, s.engine)
	return s
}

// timeKey stands in for the id of a span that has none, so that a request finds it by its arrival.
func timeKey(at int64) string { return "\x00" + strconv.FormatInt(at/withoutIDSkew, 36) }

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
		Outcome: s.outcome, ErrorType: s.errorType, Role: s.role, FinishReason: s.finishReason,
		InputTokens: s.inputTokens, CachedTokens: s.cachedTokens, OutputTokens: s.outputTokens,
		Queue: s.queue, Prefill: s.prefill, Decode: s.decode, FirstToken: s.firstToken, EndToEnd: s.endToEnd,
	}
	if r.ID == "" {
		r.ID = s.ref.SpanID().String()
	}
	r.Phases = layOutPhases(r)
	return r
}

// layOutPhases works backwards from the first token. It returns none if a figure is
// missing, or if they do not fit.
func layOutPhases(r *render.ServerRequest) []requests.Phase {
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
	return phasesBetween([...]int64{r.Start, queued, queued + r.Queue, firstToken, firstToken + r.Decode, r.End})
}
