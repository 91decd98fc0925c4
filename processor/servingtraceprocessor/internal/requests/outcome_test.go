package requests_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
)

func TestOutcomes(t *testing.T) {
	deliver := func(r *rig) { r.Deliver(r.about("a", 31)) }
	release := func(r *rig) { r.Release(r.about("a", 32)) }
	abort := func(r *rig) { r.End(r.detailed("a", 32, event.Details{Outcome: "aborted"})) }
	respond := func(r *rig) { r.Respond(r.about("a", 33)) }
	loseOutput := func(r *rig) { r.NoteOutputLoss(r.about("", 33)) }
	lastOnOtherThread := func(r *rig) {
		r.NoteOutputThread(7)
		r.DeliverLast(r.about("a", 33))
	}
	answerOther := func(r *rig) { r.Respond(r.about("other", 31)) }
	type events = []func(*rig)
	for name, c := range map[string]struct {
		events events
		want   string
	}{
		"freed and answered":                      {events{deliver, release, respond}, "completed"},
		"freed, and never answered":               {events{answerOther, deliver, release}, "stopped"},
		"freed, and no answer is ever recorded":   {events{deliver, release}, ""},
		"aborted":                                 {events{deliver, abort}, "aborted"},
		"aborted, but answered":                   {events{deliver, abort, respond}, "stopped"},
		"ended on a thread that has no output":    {events{deliver, lastOnOtherThread}, "aborted"},
		"still running":                           {events{deliver}, "unfinished"},
		"freed, with no front end recorded":       {events{release}, ""},
		"freed, and its answer may be a lost row": {events{answerOther, deliver, release, loseOutput}, ""},
	} {
		r := newRig(event.Positions)
		r.enter("a", 10)
		r.step(20, 30, prefill("a"))
		for _, apply := range c.events {
			apply(r)
		}
		assert.Equal(t, c.want, r.result(t, "a").Outcome, name)
	}
}

func TestTheEngineAndTheFrontEndWaitForEachOther(t *testing.T) {
	r := newRig(event.Positions)
	r.enter("a", 10)
	r.step(20, 30, prefill("a"))
	r.Release(r.about("a", 31))
	assert.Equal(t, 1031*ms, r.Deadline())
	r.Respond(r.about("a", 32))
	assert.Equal(t, 232*ms, r.Deadline())
	r.CloseNext()
	assert.Len(t, r.closed, 1)
	assert.Zero(t, r.Count())
}

func TestAWaitingRequestExpiresOnlyIfItsQueueWasEmpty(t *testing.T) {
	for backlog, wantOpen := range map[bool]int{true: 1, false: 0} {
		r := newRig(event.Positions)
		r.enter("a", 10)
		r.NoteQueue(r.about("", 500), backlog)
		r.Expire(400*ms, neverFull)
		assert.Equal(t, wantOpen, r.Count())
	}
}

func TestTheOldestRequestsAreEvicted(t *testing.T) {
	r := newRig(event.Positions)
	r.enter("queued", 10)
	r.Arrive(r.about("arrived", 20))
	r.enter("young", 30)
	assert.Equal(t, 2, r.Evict(1))
	require.Len(t, r.closed, 2)
	assert.Equal(t, []string{"queued", "arrived"}, []string{r.closed[0].ID, r.closed[1].ID})
}

func TestAHealthProbeIsLeftOut(t *testing.T) {
	r := newRig(event.Positions)
	r.Arrive(r.about("client", 9))
	r.Queue(r.detailed("client", 10, event.Details{MayBeProbe: true}))
	r.Queue(r.detailed("probe", 10, event.Details{MayBeProbe: true}))
	r.CloseAll(neverFull)
	require.Len(t, r.closed, 1)
	assert.Equal(t, "client", r.closed[0].ID)
}

func TestTheChoicesOfOneCallShareItsTraceAndArrival(t *testing.T) {
	r := newRig(event.Positions)
	r.Arrive(r.about("call", 10))
	choice := event.Details{RequestID: engine.RequestID{FrontEndIDs: []string{"call"}, CallID: "call"}}
	r.Queue(r.detailed("0_call", 11, choice))
	r.Queue(r.detailed("1_call", 12, choice))
	first, second := r.result(t, "0_call"), r.result(t, "1_call")
	assert.Len(t, r.closed, 2)
	assert.Equal(t, first.Ref.Trace, second.Ref.Trace)
	assert.NotEqual(t, first.Ref.Span, second.Ref.Span)
	assert.Equal(t, 10*ms, second.Arrival)
}

func TestTwoArrivalsAreOneOnlyIfTheSourceRepeatsThem(t *testing.T) {
	for repeats, want := range map[bool]int{true: 1, false: 2} {
		r := newRig(event.Positions)
		r.process.Traits.RepeatsArrivals = repeats
		r.Arrive(r.about("a", 10))
		r.enter("a", 11)
		assert.Equal(t, want, r.Count())
	}
}

func TestAnIDThatIsUsedAgainIsAnotherRequest(t *testing.T) {
	r := newRig(event.Positions)
	r.enter("a", 10)
	r.enter("a", 5000)
	r.CloseAll(neverFull)
	require.Len(t, r.closed, 2)
	assert.NotEqual(t, r.closed[0].Ref.Trace, r.closed[1].Ref.Trace)
	assert.True(t, r.closed[0].Missed.Anything, "its end was missed")
}
