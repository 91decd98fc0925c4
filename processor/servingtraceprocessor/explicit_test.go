package servingtraceprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// These tests are for a source that marks its own gaps and says how requests end.

var markingEngine = &event.Process{
	Host: "pod", PID: 2, Parent: 1,
	Traits: event.Traits{StepEnd: event.EndsWithCall, MemberCounts: event.Positions},
}

func marked(kind event.Kind, seconds float64, id string) event.Event {
	return from(markingEngine, instant(kind, seconds, id))[0]
}

func pass(seconds float64, turn int64) event.Event {
	e := marked(event.Scheduled, seconds, "")
	e.Members = listOf("a", turn)
	return e
}

func resultOf(scheduled, seconds float64) event.Event {
	e := marked(event.Executed, seconds, "")
	e.Start = at(scheduled)
	return e
}

func withOutcome(kind event.Kind, seconds float64, outcome string) event.Event {
	e := marked(kind, seconds, "a")
	e.Details = &event.Details{Outcome: outcome}
	return e
}

func TestAStepStartsAtTheResultOfOneWhosePassWasMissed(t *testing.T) {
	f := newFixture(t).start()
	f.send(100, pass(1, 1), resultOf(0.9, 1.25), resultOf(1, 1.5))
	steps := f.Spans().Named("execute_model")
	require.Len(t, steps, 1)
	assert.Equal(t, []int64{at(1.25), at(1.5)}, []int64{steps[0].Start, steps[0].End})
}

func TestAStepInFlightAcrossAGapGetsNoDuration(t *testing.T) {
	f := newFixture(t).start()
	f.send(100, pass(1, 0), pass(1.1, 1), marked(event.Gap, 1.5, ""), resultOf(1.1, 1.5), pass(1.6, 2), resultOf(1.6, 1.7))
	steps := f.Spans().Named("execute_model")
	require.Len(t, steps, 1)
	assert.Equal(t, at(1.6), steps[0].Start)
}

func TestTheFrontEndsOutcomeHoldsAndItsResponseIsAwaited(t *testing.T) {
	life := []event.Event{marked(event.Arrived, 0, "a"), marked(event.Queued, 0.5, "a"), pass(1, 0), resultOf(1, 1.5), withOutcome(event.Ended, 1.5, semconv.Stopped)}
	for _, c := range []struct {
		last    event.Event
		outcome string
		e2e     any
	}{
		{withOutcome(event.Noted, 1.4, semconv.Aborted), semconv.Aborted, 1.5},
		{marked(event.Responded, 9, "a"), semconv.Stopped, 9.0},
		{marked(event.Load, 9, ""), semconv.Stopped, nil},
	} {
		f := newFixture(t).start()
		f.send(100, append(life, c.last)...)
		requests := f.Spans().Named("request")
		require.Len(t, requests, 1)
		assert.Equal(t, c.outcome, requests[0].Attrs[semconv.Outcome])
		assert.Equal(t, c.e2e, requests[0].Attrs[semconv.EndToEnd])
	}
}
