package delivery

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// recorded returns count traces of two spans, which end evenly over the period up to end.
func recorded(host string, count int, end time.Time, period time.Duration) ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr(semconv.HostName, host)
	list := rs.ScopeSpans().AppendEmpty().Spans()
	for i := range 2 * count {
		var id pcommon.TraceID
		binary.BigEndian.PutUint64(id[:], uint64(i/2))
		span := list.AppendEmpty()
		span.SetTraceID(id)
		span.SetName(fmt.Sprint(i))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(end.Add(-period * time.Duration(count-1-i/2) / time.Duration(count))))
	}
	traces.MarkReadOnly()
	return traces
}

// backEnd keeps what a Sender sends, unless judge fails it.
type backEnd struct {
	Sender
	judge             func(ptrace.Traces) error
	names             []string
	requests, largest int
	dropped           int
}

func newBackEnd(rate float64) *backEnd {
	b := &backEnd{judge: func(ptrace.Traces) error { return nil }}
	b.Pacer.Rate = rate
	b.Accepted, b.Pacing = func() {}, func(time.Duration) {}
	b.Dropped = func(_ context.Context, count int, _ error) { b.dropped += count }
	b.Send = func(_ context.Context, traces ptrace.Traces) error {
		b.requests++
		if err := b.judge(traces); err != nil {
			return err
		}
		b.largest = max(b.largest, traces.SpanCount())
		for span := range allSpans(traces) {
			if span.Name() != ProbeName {
				b.names = append(b.names, span.Name())
			}
		}
		return nil
	}
	return b
}

// time returns the seconds that a delivery takes on synctest's clock.
func (b *backEnd) time(t *testing.T, traces ptrace.Traces) float64 {
	t.Helper()
	began := time.Now()
	require.NoError(t, b.Deliver(t.Context(), traces))
	return time.Since(began).Seconds()
}

func TestABacklogGoesOutWholeInOrderAndAtTheRate(t *testing.T) {
	for _, rate := range []float64{0.5, 30, 1000, 100_000} {
		synctest.Test(t, func(t *testing.T) {
			b := newBackEnd(rate)
			took := b.time(t, recorded("h", 6000, time.Now().Add(-time.Hour), time.Second))
			assert.InEpsilon(t, 6000/rate, took, 0.1)
			assert.LessOrEqual(t, b.largest, maxPieceSpans)
			require.Len(t, b.names, 12000)
			for i, name := range b.names {
				require.Equal(t, fmt.Sprint(i), name)
			}
		})
	}
}

func TestTheRateHoldsAcrossSmallBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBackEnd(1000), time.Now()
		for i := range 100 {
			b.time(t, recorded("h", 50, began.Add(-time.Hour+time.Duration(i)*time.Millisecond), time.Millisecond))
		}
		assert.InDelta(t, 5, time.Since(began).Seconds(), 0.1)
	})
}

func TestLiveSpansEventsAndALiftedLimitAreNotPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackEnd(1)
		b.time(t, recorded("other", 3, time.Now().Add(-time.Hour), time.Second))
		assert.Zero(t, b.time(t, recorded("h", 5000, time.Now().Add(-3*time.Second), time.Second)))

		batch := event.Batch{Resource: pcommon.NewMap(), Events: []event.Event{{Kind: event.Stage, Process: &event.Process{}}}}
		assert.Zero(t, b.time(t, batch.Encode())+b.time(t, batch.Encode()))

		assert.Zero(t, newBackEnd(0).time(t, recorded("h", 5000, time.Now().Add(-time.Hour), time.Second)))

		shifted := newBackEnd(1000)
		shifted.Pacer.AllBacklog = true
		assert.InDelta(t, 5, shifted.time(t, recorded("h", 5000, time.Now(), time.Second)), 0.11)
	})
}

func TestHostsThatTogetherExceedTheRateCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const period = 5 * time.Second
		b, reached := newBackEnd(10), time.Now().Add(-time.Minute)
		for round := 0; time.Since(reached) > liveAge; round++ {
			require.Less(t, round, 200, "%s behind", time.Since(reached))
			reached = reached.Add(period)
			for host := range 4 {
				b.time(t, recorded(fmt.Sprint(host), 40, reached, period))
			}
		}
	})
}

func TestAnInterruptedWaitGivesBackTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		b := newBackEnd(1)
		var rest consumererror.Traces
		require.ErrorAs(t, b.Deliver(ctx, recorded("h", 10, time.Now().Add(-time.Hour), time.Second)), &rest)
		assert.Len(t, b.names, 6)
		assert.Equal(t, 14, rest.Data().SpanCount())
	})
}

func TestSpansThatAreRefusedForTheirAgeCostFewRequests(t *testing.T) {
	for _, stop := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := newBackEnd(0)
			b.StopAtOld = stop
			b.judge = func(traces ptrace.Traces) error {
				if time.Since(Oldest(traces)) >= time.Hour {
					return errRejected
				}
				return nil
			}
			err := b.Deliver(t.Context(), recorded("h", 2000, time.Now(), 2*time.Hour))
			assert.Less(t, b.requests, 50)
			if stop {
				require.ErrorIs(t, err, ErrTooOld)
				assert.Zero(t, b.dropped)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, 2000, b.dropped)
			assert.Len(t, b.names, 2000)
		})
	}
}

func TestABackEndThatBreaksDuringTheProbesCostsNoOldSpan(t *testing.T) {
	b := newBackEnd(0)
	b.judge = func(ptrace.Traces) error {
		if b.requests == earlyProbeAfter+1 {
			return nil
		}
		return errRejected
	}
	require.Error(t, b.Deliver(t.Context(), recorded("h", 100, time.Now().Add(-time.Hour), time.Hour)))
	assert.Zero(t, b.dropped)
}

func TestABackEndThatStillAcceptsNothingGetsThreeRequests(t *testing.T) {
	b, traces := newBackEnd(0), recorded("h", 1000, time.Now(), time.Second)
	b.judge = func(ptrace.Traces) error { return errRejected }
	require.Error(t, b.Deliver(t.Context(), traces))
	b.requests = 0
	require.Error(t, b.Deliver(t.Context(), traces))
	assert.Equal(t, 3, b.requests)
}

func TestARequestAboveTheBurstSizeIsHalvedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackEnd(0)
		b.judge = func(traces ptrace.Traces) error {
			if traces.SpanCount() > 300 {
				return status.Error(codes.ResourceExhausted, "rate limited")
			}
			return nil
		}
		var rest consumererror.Traces
		err := b.Deliver(t.Context(), recorded("h", 1000, time.Now(), time.Second))
		for attempts := 0; err != nil; attempts++ {
			require.Less(t, attempts, 5)
			require.ErrorAs(t, err, &rest)
			err = b.Deliver(t.Context(), rest.Data())
		}
		assert.Len(t, b.names, 2000)
		time.Sleep(loweredFor)
		assert.Equal(t, maxBytes, b.size.bytes())
	})
}
