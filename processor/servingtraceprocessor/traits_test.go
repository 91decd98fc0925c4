package servingtraceprocessor

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func from(process *event.Process, events ...event.Event) []event.Event {
	for i := range events {
		events[i].Process = process
	}
	return events
}

// bareStep is a step of a source whose lists hold only ids and the kind of work.
func bareStep(start, end float64, work event.Work, ids ...string) []event.Event {
	var list event.ListBuilder
	list.Begin()
	for _, id := range ids {
		m := event.Bare([]byte(id))
		m.Work = work
		list.Add(m)
	}
	events := step(start, end, "", 0)
	events[0].Members, events[1].Members = list.End(), list.End()
	return events
}

func TestCountsThatASourceLacksAreAbsentAndTheRestIsRight(t *testing.T) {
	f := newFixture(t).start()
	f.send(9, from(&event.Process{Host: "pod", PID: 2}, slices.Concat(
		[]event.Event{instant(event.Queued, 0, "a"), instant(event.Queued, 0, "b")},
		bareStep(0.1, 0.2, event.Prefill, "a", "b"), bareStep(0.2, 0.3, event.Decoding, "a", "b"),
		[]event.Event{instant(event.Queued, 0.25, "c")}, bareStep(0.3, 0.7, event.Prefill, "c"),
		bareStep(0.7, 0.8, event.Decoding, "a", "b", "c"), finish(0.81, "a"), finish(0.81, "b"), finish(0.81, "c"),
	)...)...)

	spans := f.Spans()
	var phases, prefillTokens []any
	for _, step := range spans.Named("step") {
		phases = append(phases, step.Attrs[semconv.StepPhase])
		prefillTokens = append(prefillTokens, step.Attrs[semconv.StepPrefillTokens])
		assert.NotContains(t, step.Attrs, semconv.StepTokens)
		assert.NotContains(t, step.Attrs, semconv.StepContextTokens)
	}
	assert.Equal(t, []any{"prefill", "decode", "prefill", "decode"}, phases)
	assert.Equal(t, []any{nil, int64(0), nil, int64(0)}, prefillTokens)

	a := spans.Requests("a")[0]
	assert.NotContains(t, a.Attrs, semconv.Partial)
	assert.NotContains(t, a.Attrs, semconv.InputTokens)
	assert.EqualValues(t, 3, a.Attrs[semconv.OutputTokens])
	assert.InDelta(t, 0.399, a.Attrs[semconv.BudgetPrefix+semconv.Interference], 1e-6)
	assert.Equal(t, "c", a.Attrs[semconv.BlamedID])
	assert.NotContains(t, a.Child("prefill").Child("prefill_step").Attrs, semconv.ChunkTokens)
}

func TestASecondArrivalIsARepeatOnlyWhereTheSourceSaysSo(t *testing.T) {
	for repeats, requests := range map[bool]int{true: 1, false: 2} {
		f := newFixture(t).start()
		process := &event.Process{Host: "pod", PID: 1, Traits: event.Traits{RepeatsArrivals: repeats}}
		f.send(1000, from(process, instant(event.Arrived, 0, "a"), instant(event.Arrived, 0.1, "a"))...)
		assert.Len(t, f.Spans().Named("request"), requests)
	}
}

func TestASilenceIsAGapOnlyWhereTheSourceCanPause(t *testing.T) {
	for process, partial := range map[*event.Process]any{engine: true, markingEngine: nil} {
		f := newFixture(t).start()
		f.send(100, from(process, slices.Concat(served()[:3], finish(5, "a"))...)...)
		assert.Equal(t, partial, f.Spans().Requests("a")[0].Attrs[semconv.Partial])
	}
}

func TestEveryMeasurementThatASourceGivesReachesItsSpan(t *testing.T) {
	for subject, name := range map[measure.Subject]string{measure.OfStep: "step", measure.OfRequest: "request"} {
		for _, row := range measure.All(subject) {
			// Each event of a step or of a request can carry it.
			for carrier, about := range []string{"request", "step", "step", "request", "request"} {
				if row.Derived || about != name {
					continue
				}
				events := served()
				events[carrier].Values.Set(row.ID, 1)
				f := newFixture(t).start()
				f.send(9, events...)
				assert.EqualValues(t, 1, f.Spans().Named(name)[0].Attrs[row.Attribute], row.Name)
			}
		}
	}
}

func TestAKindOfALaterVersionIsSkippedAndCounted(t *testing.T) {
	f := newFixture(t).start()
	f.send(9, append(served(), instant(200, 0.15, "a"))...)
	require.Len(t, f.Spans().Named("request"), 1)
	assert.NotContains(t, f.Spans().Requests("a")[0].Attrs, semconv.Partial)
	assert.EqualValues(t, 1, f.anomalies("unknown_event"))
}
