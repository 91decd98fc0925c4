package overlap

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
)

func at(second float64) int64 { return int64(1e12 + second*1e9) }

func profiler(from, to float64) Recording {
	return Recording{Processes: []Process{{"pod", 10}, {"pod", 11}}, Span: Range{at(from), at(to)}}
}

func recorder(from, to float64) Recording {
	r := profiler(from, to)
	r.Continuous, r.HasScheduler = true, true
	return r
}

// pruned is a recorder whose parts before from were deleted.
func pruned(from, to float64) Recording {
	r := recorder(from, to)
	r.CompleteFrom = at(from)
	return r
}

func with(r Recording, change func(*Recording)) Recording {
	change(&r)
	return r
}

// givers has a letter for the middle of each of twenty seconds: r or p for
// the recording that gives it, a dot for none, and ! for several.
func givers(recordings ...Recording) string {
	decisions := Resolve(recordings)
	letters := []byte("....................")
	for second := range letters {
		t := at(float64(second) + 0.5)
		for i, r := range recordings {
			switch {
			case !r.Span.Meets(Range{t, t}) || decisions[i].Skip.Holds(t):
			case letters[second] != '.':
				letters[second] = '!'
			case r.Continuous:
				letters[second] = 'r'
			default:
				letters[second] = 'p'
			}
		}
	}
	return string(letters)
}

func TestEachMomentComesFromOneRecording(t *testing.T) {
	sent := func(second float64) func(*Recording) { return func(r *Recording) { r.SentThrough = at(second) } }
	for name, test := range map[string]struct {
		a, b Recording
		want string
	}{
		"the same times":             {profiler(0, 20), recorder(0, 20), "rrrrrrrrrrrrrrrrrrrr"},
		"the profiler first":         {profiler(0, 10), pruned(5, 20), "ppppprrrrrrrrrrrrrrr"},
		"the recorder first":         {profiler(5, 20), recorder(0, 10), "rrrrrrrrrrpppppppppp"},
		"the profiler inside":        {profiler(5, 10), recorder(0, 20), "rrrrrrrrrrrrrrrrrrrr"},
		"the recorder inside":        {profiler(0, 20), pruned(5, 10), "ppppprrrrrpppppppppp"},
		"end to end":                 {profiler(0, 10), pruned(10, 20), "pppppppppprrrrrrrrrr"},
		"a pid recurs":               {profiler(0, 5), recorder(10, 20), "ppppp.....rrrrrrrrrr"},
		"the profiler has been sent": {with(profiler(0, 20), sent(8)), recorder(0, 20), "pppppppprrrrrrrrrrrr"},
		"all of it has been sent":    {with(profiler(5, 10), sent(10)), recorder(0, 20), "rrrrrppppprrrrrrrrrr"},
		"no scheduler": {
			profiler(0, 20), with(recorder(0, 20), func(r *Recording) { r.HasScheduler = false }), "pppppppppppppppppppp",
		},
		"one stream was pruned": {
			profiler(0, 20), with(recorder(0, 20), func(r *Recording) { r.CompleteFrom = at(5) }), "ppppprrrrrrrrrrrrrrr",
		},
	} {
		assert.Equal(t, test.want, givers(test.a, test.b), name)
		assert.Equal(t, test.want, givers(test.b, test.a), name)
	}
}

func TestOneProfileCanCoverTwoRunsOfTheRecorder(t *testing.T) {
	assert.Equal(t, "rrrrrppppppppprrrrrr", givers(recorder(0, 5), profiler(0, 20), pruned(14, 20)))
}

func TestOtherEnginesAreLeftAlone(t *testing.T) {
	elsewhere := with(recorder(0, 20), func(r *Recording) { r.Processes = []Process{{"other", 10}, {"pod", 12}} })
	idle := with(recorder(0, 20), func(r *Recording) { r.Span = Range{} })
	assert.Equal(t, make([]Decision, 4), Resolve([]Recording{profiler(0, 20), profiler(0, 20), elsewhere, idle}))
}

func TestTheLastRowsOfTheSameWorkAreSkippedToo(t *testing.T) {
	assert.True(t, Resolve([]Recording{profiler(0, 20.5), recorder(0.5, 20)})[0].Skip.Covers(Range{at(0), at(20.5)}))
}

func TestATakeoverStandsWhileTheRecordingsGrowAndArePruned(t *testing.T) {
	p := profiler(0, 6)
	p.Skip = Resolve([]Recording{p, pruned(5, 6)})[0].Skip
	p.Span.To, p.SentThrough = at(20), at(6)
	assert.Equal(t, "ppppprrrrrrrrrrrrrrr", givers(p, pruned(5, 20)))
	assert.Equal(t, "ppppp..rrrrrrrrrrrrr", givers(p, pruned(7, 20)), "the deleted parts were the recorder's to give")
}

func TestTheProfilerTakesOverFromARecorderThatStopsAndKeepsWhatItSent(t *testing.T) {
	p := profiler(0, 5)
	p.Skip = Resolve([]Recording{p, recorder(0, 5)})[0].Skip
	p.Span.To, p.SentThrough = at(20), at(5)
	assert.Equal(t, "rrrrrppppppppppppppp", givers(p, recorder(0, 5)))

	p.Skip = Resolve([]Recording{p, recorder(0, 5)})[0].Skip
	p.SentThrough = at(12)
	assert.Equal(t, "rrrrrppppppprrrrrrrr", givers(p, recorder(0, 20)), "the recorder's later parts came late")
}

func TestIdleSpellsAddNoRanges(t *testing.T) {
	p, r := profiler(0, 1.002), recorder(0, 1)
	for second := 10.0; second < 100; second += 10 {
		p.Skip = Resolve([]Recording{p, r})[0].Skip
		p.SentThrough = p.Span.To
		// The profiler's next row is on disk a look before the recorder's.
		p.Span.To = at(second + 0.002)
		p.Skip = Resolve([]Recording{p, r})[0].Skip
		r.Span.To = at(second)
	}
	assert.Len(t, p.Skip, 1)
}

func TestAnEventThatBothStampedNeverComesTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		p := profiler(10*random.Float64(), 10+10*random.Float64())
		r := pruned(10*random.Float64(), 10+10*random.Float64())
		if random.IntN(2) == 0 {
			p.SentThrough = p.Span.From + random.Int64N(p.Span.To-p.Span.From)
		}
		decisions := Resolve([]Recording{p, r})
		gives := func(i int, span Range, t int64) bool { return span.Meets(Range{t, t}) && !decisions[i].Skip.Holds(t) }
		require.False(t, decisions[0].Skip.Holds(p.SentThrough))
		for _, edge := range []int64{p.Span.From, p.Span.To, r.Span.From, r.Span.To, p.SentThrough} {
			for range 20 {
				profiled := edge - 3*jitter + random.Int64N(6*jitter)
				recorded := profiled - jitter + 1 + random.Int64N(2*jitter-1)
				require.False(t, gives(0, p.Span, profiled) && gives(1, r.Span, recorded), "%+v %+v", p, r)
			}
		}
	}
}

func TestAnExecutionGoesByItsStart(t *testing.T) {
	assert.EqualValues(t, 1, TimeOf(&event.Event{Kind: event.Executed, Start: 1, End: 2}))
	assert.EqualValues(t, 2, TimeOf(&event.Event{Kind: event.Executed, End: 2}), "its start was lost")
	assert.EqualValues(t, 2, TimeOf(&event.Event{Kind: event.Scheduled, Start: 1, End: 2}))
}

func TestRangesStayInOrderAndApart(t *testing.T) {
	ranges := Ranges{}.With(Range{7, 9}).With(Range{1, 2}).With(Range{}).With(Range{4, 7}).With(Range{12, 11})
	assert.Equal(t, Ranges{{1, 2}, {4, 9}}, ranges)
	assert.EqualValues(t, 3, ranges.FirstOutside(3))
	assert.EqualValues(t, 10, ranges.FirstOutside(4))
}
