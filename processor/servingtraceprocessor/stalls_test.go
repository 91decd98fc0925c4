package servingtraceprocessor

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestARequestKeepsItsLongestStallsAndItsTotalsStayExact(t *testing.T) {
	lengths := []float64{0.2, 0.9, 0.3, 0.8, 0.1, 0.7, 0.4}
	events := slices.Concat([]event.Event{instant(event.Queued, 0, "a")}, bareStep(0, 0.01, event.Prefill, "a"))
	now := 0.01
	for i, length := range lengths {
		other := fmt.Sprint("other ", i)
		events = append(events, instant(event.Queued, now, other))
		events = append(events, bareStep(now, now+0.001+length, event.Prefill, other)...)
		now += 0.001 + length
		events = append(events, finish(now, other)...)
		events = append(events, bareStep(now, now+0.01, event.Decoding, "a")...)
		now += 0.01
	}
	events = from(&event.Process{Host: "pod", PID: 2}, append(events, finish(now, "a")...)...)

	for maxStalls, want := range map[int][]any{0: nil, 3: {"other 1", "other 3", "other 5"}} {
		f := newFixture(t)
		if maxStalls == 0 {
			f.config.MaxStalls = 0
		}
		f.start().send(100, events...)
		request := f.Spans().Requests("a")[0]
		var culprits []any
		for _, stall := range request.Descendants().Named("stall") {
			culprits = append(culprits, stall.Attrs[semconv.BlamedID])
		}
		assert.Equal(t, want, culprits)
		assert.EqualValues(t, len(lengths)-maxStalls, request.Attrs[semconv.OmittedSpans])
		assert.InDelta(t, 3.4, request.Attrs[semconv.BudgetPrefix+semconv.Interference], 1e-5)
		assert.Equal(t, "other 1", request.Attrs[semconv.BlamedID])
	}
}
