package instance_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
)

func TestEventsApplyByTheirEndAndThenInTheOrderOfTheirComing(t *testing.T) {
	queued := func(pid int64, id string, at int64) event.Event { return about(event.Queued, process(pid, 0), id, at) }
	r := newRig(t)
	r.send("s", 5, queued(1, "f", 30), queued(2, "e", 20), queued(1, "b", 20), queued(1, "c", 20))
	r.send("s", 5, queued(1, "d", 20), queued(1, "a", 10))
	assert.Zero(t, r.OpenRequests())
	r.send("s", 20)
	assert.Equal(t, 5, r.OpenRequests())
	r.end()
	assert.Equal(t, []any{"a", "b", "c", "d", "e", "f"}, r.requestAttributes(semconv.RequestID))
	assert.Zero(t, r.tally)
}

func TestTheCallerMayReuseItsEvents(t *testing.T) {
	r, events := newRig(t), life(process(1, 0), "a", 10)
	r.send("s", 5, events...)
	clear(events)
	r.end()
	assert.Equal(t, []any{"completed"}, r.requestAttributes(semconv.Outcome))
}

func TestALateEventIsCountedAndMakesItsRequestPartial(t *testing.T) {
	r, p := newRig(t), process(1, 0)
	r.send("s", 50, about(event.Queued, p, "in time", 40))
	r.send("s", 60, about(event.Queued, p, "late", 30))
	r.end()
	assert.Equal(t, instance.Tally{Late: 1}, r.tally)
	assert.Equal(t, []any{nil, true}, r.requestAttributes(semconv.Partial))
}

func TestTheWatermarkAloneClosesRequests(t *testing.T) {
	r, p := newRig(t), process(1, 0)
	r.send("s", 100, append(life(p, "a", 10), about(event.Arrived, p, "never queued", 30))...)
	assert.Empty(t, r.requestAttributes(semconv.Outcome))
	r.send("s", 2000)
	assert.Equal(t, []any{"completed"}, r.requestAttributes(semconv.Outcome))
	r.send("s", 65_000)
	assert.Equal(t, []any{"completed", "unfinished"}, r.requestAttributes(semconv.Outcome))
}

func TestOpenRequestsStayWithinTheLimit(t *testing.T) {
	r := newRig(t)
	for i := range int64(150) {
		r.send("s", 1+i, about(event.Queued, process(1, 0), fmt.Sprint(i), 1+i))
	}
	assert.Equal(t, 100, r.OpenRequests())
	assert.EqualValues(t, 50, r.tally.Evicted)
}

// Ids that are cut short can coincide.
func TestARequestThatAStepListsTwiceStillCloses(t *testing.T) {
	r, p := newRig(t), process(1, 0)
	events := prefillStep(p, "a", 10)
	member := events[0].Members.First()
	events[0].Members = new(event.ListBuilder).List(member, member)
	r.send("s", 120_000, append(events, about(event.Released, p, "a", 21))...)
	assert.Zero(t, r.OpenRequests())
}
