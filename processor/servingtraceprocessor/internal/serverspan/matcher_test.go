package serverspan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

func TestRequestsAreRememberedLongerOnceASpanHasCome(t *testing.T) {
	const perSecond = 100
	l, served := NewMatcher(false), 0
	began := func(serial int) int64 { return int64(time.Hour) + int64(serial)*int64(time.Second)/perSecond }
	serve := func(seconds int) {
		for range seconds * perSecond {
			served++
			r := &requests.Request{
				Identity: requests.Identity{ID: fmt.Sprint("r", served), Ref: ids.Ref{Span: uint64(served)}},
				Timeline: requests.Timeline{Began: began(served), Responded: began(served + 1)},
			}
			l.Opened(r)
			l.Closed(r)
		}
	}
	pairs := func(secondsAgo int) bool {
		serial, traces := served-secondsAgo*perSecond, ptrace.NewTraces()
		s := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		s.SetName(semconv.NativeRequest)
		s.SetSpanID(ids.Ref{Span: uint64(serial)}.SpanID())
		s.SetStartTimestamp(pcommon.Timestamp(began(serial)))
		s.SetEndTimestamp(pcommon.Timestamp(began(serial + 1)))
		s.Attributes().PutStr("gen_ai.request.id", fmt.Sprint("r", serial))
		annotated, _ := l.Annotate(traces)
		return annotated.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Links().Len() == 1
	}
	serve(60)
	assert.True(t, pairs(9))
	assert.False(t, pairs(11))
	serve(200)
	assert.True(t, pairs(160))
	assert.False(t, pairs(170))

	out := ptrace.NewTraces()
	undecided, _ := l.Settle(out, func(time.Time, int64) bool { return true })
	assert.EqualValues(t, 2, undecided)
	assert.Zero(t, out.SpanCount(), "a forgotten request has gone out with phases of its own")
}
