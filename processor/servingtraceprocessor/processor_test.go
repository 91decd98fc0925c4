package servingtraceprocessor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/metadatatest"
)

var engine = &event.Process{
	Host: "pod", PID: 2, Parent: 1,
	Traits: event.Traits{StepEnd: event.EndsWithCallOrSampling, MemberCounts: event.Positions, ShortestPause: time.Second},
}

// fixture feeds a processor with events. Times are seconds after testkit.Epoch.
type fixture struct {
	testkit.Sink
	t         *testing.T
	config    *Config
	host      *testkit.Host
	telemetry *componenttest.Telemetry
	running   processor.Traces
	sequences map[string]int64
	instance  string
	shared    bool
	failure   error
	// delay is how long the next consumer takes.
	delay time.Duration
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t: t, instance: "i", config: createDefaultConfig().(*Config), host: testkit.NewHost(), telemetry: componenttest.NewTelemetry(), sequences: map[string]int64{}}
}

func (f *fixture) start() *fixture {
	// It consumes what it is given, as a batching or queueing component does.
	next, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
		defer func() {
			if !traces.IsReadOnly() {
				traces.MoveTo(ptrace.NewTraces())
			}
		}()
		time.Sleep(f.delay)
		if f.failure != nil {
			return f.failure
		}
		return f.ConsumeTraces(ctx, traces)
	}, consumer.WithCapabilities(consumer.Capabilities{MutatesData: true}))
	require.NoError(f.t, err)
	f.running, err = createTraces(f.t.Context(), metadatatest.NewSettings(f.telemetry), f.config, next)
	require.NoError(f.t, err)
	require.NoError(f.t, f.running.Start(f.t.Context(), f.host))
	return f
}

func at(seconds float64) int64 { return testkit.At(1000 * seconds) }

func (f *fixture) batch(sender string, watermark float64, events ...event.Event) ptrace.Traces {
	f.sequences[sender]++
	batch := event.Batch{
		Header:   event.Header{Instance: f.instance, Sender: sender, Shared: f.shared, Sequence: f.sequences[sender], Watermark: at(watermark)},
		Resource: pcommon.NewMap(), Events: events,
	}
	batch.Resource.PutStr("k8s.pod.name", "vllm-0")
	return batch.Encode()
}

func (f *fixture) send(watermark float64, events ...event.Event) {
	f.t.Helper()
	require.NoError(f.t, f.running.ConsumeTraces(f.t.Context(), f.batch("s", watermark, events...)))
}

func (f *fixture) anomalies(cause string) int64 {
	got, err := f.telemetry.GetMetric("otelcol_serving_trace_anomalies")
	require.NoError(f.t, err)
	for _, point := range got.Data.(metricdata.Sum[int64]).DataPoints {
		if value, _ := point.Attributes.Value("cause"); value.AsString() == cause {
			return point.Value
		}
	}
	return 0
}

func instant(kind event.Kind, seconds float64, id string) event.Event {
	return event.Event{Kind: kind, Start: at(seconds), End: at(seconds), Process: engine, Name: id}
}

func waiting(seconds, length float64) event.Event {
	e := instant(event.Load, seconds, "")
	e.Values.Set(measure.Waiting, length)
	return e
}

// listOf lists the turn-th step, from 0, of a request with a prompt of one token.
func listOf(id string, turn int64) *event.Members {
	m := event.Bare([]byte(id))
	m.StepIndex, m.Computed = turn, turn
	m.Scheduled, m.Prompt = 1, 1
	return new(event.ListBuilder).List(m)
}

func step(start, end float64, id string, turn int64) []event.Event {
	members := listOf(id, turn)
	return []event.Event{
		{Kind: event.Scheduled, Start: at(start), End: at(start + 0.001), Process: engine, Members: members},
		{Kind: event.Executed, Start: at(start + 0.001), End: at(end), Process: engine, Members: members},
	}
}

func finish(seconds float64, id string) []event.Event {
	return []event.Event{instant(event.Released, seconds, id), instant(event.Responded, seconds+0.001, id)}
}

// served is the whole life of the request "a".
func served() []event.Event {
	return slices.Concat([]event.Event{instant(event.Queued, 0, "a")}, step(0.1, 0.2, "a", 0), finish(0.3, "a"))
}

func TestOtherSpansPassThroughUntouched(t *testing.T) {
	f := newFixture(t).start()
	foreign := ptrace.NewTraces()
	span := foreign.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName("queued")
	span.Attributes().PutStr("name", "theirs")
	var want testkit.Sink
	require.NoError(t, want.ConsumeTraces(t.Context(), foreign))

	mixed := f.batch("s", 9, served()...)
	foreign.ResourceSpans().At(0).CopyTo(mixed.ResourceSpans().AppendEmpty())
	mixed.MarkReadOnly()
	require.NoError(t, f.running.ConsumeTraces(t.Context(), mixed))
	require.NoError(t, f.running.ConsumeTraces(t.Context(), foreign))

	require.Len(t, f.Spans().Named("queued"), 2)
	testkit.RequireSame(t, want.Spans(), f.Spans().Named("queued"))
	assert.Equal(t, map[string]any{"k8s.pod.name": "vllm-0", "host.name": "pod"}, f.Spans().Requests("a")[0].Resource)
}

func TestOutputThatFailedIsSentOnceWhenTheBatchIsRepeated(t *testing.T) {
	f := newFixture(t).start()
	batch := f.batch("s", 9, served()...)
	f.failure = errors.New("down")
	require.Error(t, f.running.ConsumeTraces(t.Context(), batch))
	f.failure = nil
	for range 2 {
		require.NoError(t, f.running.ConsumeTraces(t.Context(), batch))
		assert.Len(t, f.Spans().Named("request"), 1)
	}
}

func TestASendOutlivesACallerThatGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t).start()
		f.delay = 25 * time.Second
		batch, attempts := f.batch("s", 9, served()...), 0
		for err := context.DeadlineExceeded; err != nil; attempts++ {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			err = f.running.ConsumeTraces(ctx, batch)
			cancel()
		}
		assert.Equal(t, 3, attempts)
		assert.Len(t, f.Spans().Named("request"), 1)
	})
}

func TestOnlyARequestThatShowsNoLifeTimesOut(t *testing.T) {
	f := newFixture(t).start()
	f.send(0, instant(event.Arrived, 0, "rejected"), instant(event.Queued, 0, "decodes"), instant(event.Queued, 0, "waits"), waiting(0, 1))
	for turn := range int64(60) {
		start := float64(turn*60) + 1
		f.send(start+59, step(start, start+59, "decodes", turn)...)
	}
	assert.Len(t, f.Spans().Named("request"), 1, "after an hour")
	assert.Equal(t, semconv.Unfinished, f.Spans().Requests("rejected")[0].Attrs[semconv.Outcome])

	f.send(3600 + 290)
	assert.Empty(t, f.Spans().Requests("decodes"))
	f.send(3600 + 310)
	for _, id := range []string{"decodes", "waits"} {
		request := f.Spans().Requests(id)[0]
		assert.Equal(t, semconv.Unfinished, request.Attrs[semconv.Outcome])
		assert.Greater(t, request.Seconds(), 3500.0)
	}
}

func TestTheOldestRequestsAreEvictedAndCounted(t *testing.T) {
	f := newFixture(t)
	f.config.MaxOpenRequests = 10
	f.start()
	for i := range 25 {
		f.send(float64(i), instant([]event.Kind{event.Arrived, event.Queued}[i%2], float64(i), fmt.Sprint(i)))
	}
	evicted := f.Spans().Named("request")
	require.Len(t, evicted, 15)
	assert.Equal(t, "14", evicted[14].Attrs[semconv.RequestID])
	assert.EqualValues(t, 15, f.anomalies("evicted_request"))
}

func TestALateEventMarksItsRequest(t *testing.T) {
	f := newFixture(t).start()
	f.send(5, instant(event.Queued, 0, "late"), instant(event.Queued, 4, "other"))
	f.send(20, slices.Concat(step(1, 2, "late", 0), finish(2.1, "late"), step(6, 7, "other", 0), finish(7.1, "other"))...)
	assert.Equal(t, true, f.Spans().Requests("late")[0].Attrs[semconv.Partial])
	assert.NotContains(t, f.Spans().Requests("other")[0].Attrs, semconv.Partial)
	assert.EqualValues(t, 4, f.anomalies("late_event"))
}

func TestAMissedBatchMarksTheOpenRequests(t *testing.T) {
	f := newFixture(t).start()
	f.send(0, instant(event.Queued, 0, "a"))
	f.batch("s", 1)
	f.send(9, served()[1:]...)
	assert.Equal(t, true, f.Spans().Requests("a")[0].Attrs[semconv.Partial])
	assert.EqualValues(t, 1, f.anomalies("missed_batch"))
}

func TestShutdownSendsOrSavesOpenRequests(t *testing.T) {
	for _, stored := range []bool{false, true} {
		f := newFixture(t)
		if stored {
			f.config.Storage = &testkit.StorageID
		}
		f.start().send(0.25, served()[:3]...)
		require.NoError(t, f.running.Shutdown(t.Context()))
		if stored {
			assert.Empty(t, f.Spans().Named("request"))
			f.start().send(9, served()[3:]...)
		}
		assert.Equal(t, map[bool]string{false: semconv.Unfinished, true: semconv.Completed}[stored], f.Spans().Requests("a")[0].Attrs[semconv.Outcome])
	}
}

func TestAGatewayWaitsForASilentSenderOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t).start()
		f.shared = true
		beat := func(sender string, watermark float64, events ...event.Event) {
			time.Sleep(time.Second)
			require.NoError(t, f.running.ConsumeTraces(t.Context(), f.batch(sender, watermark, events...)))
		}
		beat("fast", 9, served()...)
		for range 20 {
			beat("slow", 0)
			beat("fast", 9)
		}
		time.Sleep(time.Minute) // An outage of both is held against neither.
		beat("fast", 9)
		assert.Zero(t, f.Count())
		for range 10 {
			beat("fast", 9)
		}
		assert.Len(t, f.Spans().Named("request"), 1)
	})
}

func TestAnInstanceIsAbandonedOnlyWhileOthersAreHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t).start()
		f.send(0, instant(event.Queued, 0, "a"))
		f.instance = "other"
		time.Sleep(3 * instance.AbandonAfter)
		for range 119 {
			f.send(0)
			time.Sleep(instance.AbandonAfter / 120)
		}
		assert.Zero(t, f.Count())
		for range 3 {
			time.Sleep(instance.AbandonAfter / 120)
			f.send(0)
		}
		assert.Equal(t, semconv.Unfinished, f.Spans().Requests("a")[0].Attrs[semconv.Outcome])
	})
}

func TestASenderFarAheadIsPushedBack(t *testing.T) {
	f := newFixture(t).start()
	f.shared = true
	require.NoError(t, f.running.ConsumeTraces(t.Context(), f.batch("slow", 0)))
	var err error
	for i := 0; err == nil && i < 20; i++ {
		err = f.running.ConsumeTraces(t.Context(), f.batch("fast", float64(i+1), slices.Repeat([]event.Event{waiting(float64(i+1), 0)}, 10_000)...))
	}
	require.ErrorIs(t, err, instance.ErrAhead)
}

func TestEachWrongSettingIsNamed(t *testing.T) {
	err := confmap.Validate(&Config{MaxStalls: -1, SenderWait: -1, ShutdownTimeout: -1})
	for _, setting := range []string{"request_timeout", "max_open_requests", "max_stalls", "sender_wait", "shutdown_timeout"} {
		assert.ErrorContains(t, err, setting+":")
	}
}
