package ranks

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// load says how a constructed engine runs.
type load struct {
	prefillShare float64
	// resetEvery is in passes, or zero.
	resetEvery int
	// jumpAt is the pass from which the batch is 30 times as large, or zero.
	jumpAt int
}

// run counts as MindIE does. It returns the tokens that its rows held and those that the tracker found, by phase.
func (l load) run(seed uint64) (written, found map[string]int64) {
	random := rand.New(rand.NewPCG(seed, 1))
	var byCounter [2]int64
	var phases [2]string
	tracker := NewTracker(Environment{Totals: &Totals{}, Load: func(_ *Rank, got Load) {
		phases[got.Counter] = got.Phase
		for _, tokens := range got.Tokens {
			byCounter[got.Counter] += tokens
		}
	}})
	totals := map[string][]int64{semconv.Prefill: make([]int64, 48), semconv.Decode: make([]int64, 48)}
	passes, unwritten, process := map[string]int{}, map[string]int64{}, &event.Process{PID: 1}
	written = map[string]int64{}
	lead := new(event.ListBuilder).List(event.Bare([]byte("a")))
	for pass := 1; pass <= 800; pass++ {
		phase, tokens := semconv.Decode, 40+random.IntN(20)
		if l.jumpAt > 0 && pass >= l.jumpAt {
			tokens *= 30
		}
		if random.Float64() < l.prefillShare {
			phase, tokens = semconv.Prefill, 300+random.IntN(1500)
		}
		slots := totals[phase]
		for range tokens {
			slots[random.IntN(len(slots))]++
		}
		unwritten[phase] += int64(tokens)
		at := int64(pass) * 1e7
		if passes[phase]++; passes[phase]%passesPerRow == 0 {
			details := &event.Details{Table: event.NewTable(0, 6, slices.Clone(totals[phase]))}
			tracker.Count(&event.Event{End: at, Process: process, Details: details})
			written[phase] += unwritten[phase]
			unwritten[phase] = 0
		}
		tracker.AddStage(&event.Event{Role: event.Forward, End: at, Process: process, Members: lead}, false)
		if l.resetEvery > 0 && pass%l.resetEvery == 0 {
			clear(totals[semconv.Prefill])
			clear(totals[semconv.Decode])
			clear(unwritten)
		}
	}
	tracker.Close()
	found = map[string]int64{}
	for counter, tokens := range byCounter {
		if tokens > 0 {
			found[phases[counter]] += tokens
		}
	}
	return written, found
}

func TestAResetIsPlacedByThePassesAroundIt(t *testing.T) {
	// In the first, a row with few passes shows the reset first. In the others, a full row comes just before one.
	for _, seed := range []uint64{1002, 1015, 1072} {
		written, found := load{prefillShare: 0.1, resetEvery: 128}.run(seed)
		assert.Equal(t, written, found, seed)
	}
}

func TestRowsAreGivenToTheirCounters(t *testing.T) {
	for name, l := range map[string]load{
		"decode alone":          {},
		"a jump in load":        {jumpAt: 300},
		"resets":                {resetEvery: 128},
		"few prefills":          {prefillShare: 0.03},
		"many prefills":         {prefillShare: 0.4},
		"prefills and resets":   {prefillShare: 0.1, resetEvery: 128},
		"many prefills, resets": {prefillShare: 0.4, resetEvery: 128},
	} {
		var wrong []uint64
		for seed := range uint64(20) {
			if written, found := l.run(seed); !maps.Equal(written, found) {
				wrong = append(wrong, seed)
			}
		}
		// With both, a row can fit either counter. docs/experts.md says how often.
		if l.prefillShare > 0 && l.resetEvery > 0 {
			assert.LessOrEqual(t, len(wrong), 1, "%s: seeds %v", name, wrong)
		} else {
			assert.Empty(t, wrong, name)
		}
	}
}
