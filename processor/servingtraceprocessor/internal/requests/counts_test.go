package requests_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

// named is request "a" in a source that names the work. It has generated so many tokens before the step.
func named(work event.Work, output int64) event.Member {
	m := event.Bare([]byte("a"))
	m.Work, m.OutputLength = work, output
	return m
}

func TestWhatEachKindOfMemberListSaysOfARequest(t *testing.T) {
	const unknown = event.Unknown
	type (
		list   = []event.Member
		counts struct {
			leastOutput, mostOutput, preemptions int64
			stepsCounted                         bool
		}
	)
	whole, chunk := named(event.Prefill, 0), named(event.Chunk, 0)
	for _, c := range []struct {
		name  string
		kind  event.MemberCounts
		steps list
		want  counts
	}{
		{"positions", event.Positions, list{prefill("a"), decode("a", 1), decode("a", 2)}, counts{3, 3, 0, true}},
		{"positions, a gap", event.Positions, list{prefill("a"), decode("a", 5)}, counts{6, 6, 0, false}},
		{"positions, drafts", event.Positions, list{prefill("a"), tokens("a", 1, 100, 104)}, counts{2, 5, 0, true}},
		{"lengths", event.OutputLengths, list{whole, named(event.Decoding, 1)}, counts{2, 2, 0, true}},
		{"lengths, chunks", event.OutputLengths, list{chunk, chunk, named(event.Decoding, 1)}, counts{2, 2, 0, true}},
		{"lengths, a gap", event.OutputLengths, list{whole, named(event.Decoding, 50)}, counts{unknown, unknown, 0, false}},
		{"lengths, drafts", event.OutputLengths, list{whole, named(event.Decoding, 3)}, counts{unknown, unknown, 0, true}},
		{"lengths, a recomputation", event.OutputLengths, list{whole, named(event.Prefill, 1)}, counts{2, 2, 1, true}},
		{
			"no counts", event.NoCounts,
			list{named(event.Prefill, unknown), named(event.Decoding, unknown)},
			counts{2, 2, 0, true},
		},
		{
			"no counts, no prefill", event.NoCounts,
			list{named(event.Decoding, unknown)},
			counts{unknown, unknown, 0, false},
		},
	} {
		r := newRig(c.kind)
		r.enter("a", 10)
		for i, member := range c.steps {
			r.step(20+10*int64(i), 30+10*int64(i), member)
		}
		r.finish("a", 60)
		a := r.result(t, "a")
		least, most := a.OutputTokens()
		assert.Equal(t, c.want, counts{least, most, a.Preemptions, a.StepsCounted()}, c.name)
	}
}

func TestAStepsShapeAddsUpOnlyKnownCounts(t *testing.T) {
	shape := newRig(event.Positions).step(20, 30, decode("a", 1), prefill("b")).Shape
	assert.Equal(t, []int64{2, 1, 101, 100}, []int64{shape.Requests, shape.PrefillRequests, shape.Tokens, shape.PrefillTokens})

	other := named(event.Prefill, event.Unknown)
	other.ID = []byte("b")
	shape = newRig(event.NoCounts).step(20, 30, named(event.Prefill, event.Unknown), other).Shape
	assert.Equal(t, []int64{event.Unknown, event.Unknown}, []int64{shape.Tokens, shape.PrefillTokens})
}

func TestAStepAfterTheLastOutputIsSurplus(t *testing.T) {
	r := newRig(event.Positions)
	r.overlapped = true
	r.enter("a", 10)
	r.step(20, 30, prefill("a"))
	r.Deliver(r.about("a", 31))
	r.step(30, 40, decode("a", 1))
	r.Deliver(r.about("a", 41))
	r.step(40, 50, decode("a", 2))
	r.finish("a", 51)
	a := r.result(t, "a")
	assert.Equal(t, "ingress 10-11, queue 11-20, prefill 20-30, decode 30-40, egress 40-52", phasesOf(a))
	assert.EqualValues(t, 2, a.Tokens)
}

func TestAPreemptionTakesBackAReleaseAndCountsOnce(t *testing.T) {
	r := newRig(event.Positions)
	r.enter("a", 10)
	r.step(20, 30, prefill("a"))
	r.Release(r.about("a", 31))
	r.Preempt(r.listing(32, event.Bare([]byte("a"))), 0)
	r.Preempt(r.listing(33, event.Bare([]byte("a"))), 0)
	r.CloseNext()
	assert.Empty(t, r.closed)
	r.step(70, 90, tokens("a", 1, 0, 101))
	a := r.result(t, "a")
	assert.EqualValues(t, 1, a.Preemptions)
	assert.Contains(t, a.Subspans, requests.Subspan{Kind: requests.Preemption, Start: 32 * ms, End: 70 * ms})
}
