package predict

import (
	"math"
	"math/bits"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// leastAtLimit is how many steps must have the very same greatest number of tokens, for that to be a limit.
const leastAtLimit = 3

// inference works out from the steps the settings that the files do not state.
type inference struct {
	*Pool
	rules    *engine.Scheduling
	steps    []*records.Step
	requests []*records.Request
}

type stepSize = func(*records.Step) records.Value

func (n inference) inferAll() {
	overlapped := 0
	for _, step := range n.steps {
		if step.Overlapped() {
			overlapped++
		}
	}
	n.set(engine.Async, min(3*overlapped/len(n.steps), 1), Inferred)
	if slices.ContainsFunc(n.requests, func(r *records.Request) bool { return cachedTokens(r) > 0 }) {
		n.set(engine.PrefixCaching, 1, Inferred)
	}
	n.inferBlocks()
	switch n.rules.Policy {
	case engine.RunningFirst:
		n.inferRunningFirst()
	case engine.PrefillFirst:
		n.inferPrefillFirst()
	case engine.Reserving:
		// Only the recorder gives the steps that this needs, and it states the settings.
	}
}

func (n inference) byDefault(knob engine.Knob) int {
	setting, _ := n.rules.Of(knob)
	return setting.Default
}

// inferLimit takes the greatest size for a limit if it was reached. Otherwise the limit is only known to be no less.
func (n inference) inferLimit(knob engine.Knob, size stepSize, reached func(atPeak []*records.Step) bool) {
	peak, atPeak := n.peak(size)
	switch {
	case peak > 0 && reached(atPeak):
		n.set(knob, peak, Inferred)
	case peak > n.byDefault(knob):
		n.set(knob, 1<<bits.Len(uint(peak-1)), Assumed)
	}
}

func (n inference) peak(size stepSize) (peak int, atPeak []*records.Step) {
	greatest := records.Gather(n.steps, size).Max()
	for _, step := range n.steps {
		if size(step) == greatest {
			atPeak = append(atPeak, step)
		}
	}
	return int(greatest.Or(0)), atPeak
}

// keptWaiting reports whether one of the steps left a request waiting for which the budget and the cache had room.
func (n inference) keptWaiting(steps []*records.Step) bool {
	size := n.Settings[engine.BlockSize]
	longest := records.Gather(n.requests, (*records.Request).InputTokens).Max() + records.Value(size)
	capacity := records.Value(n.Settings[engine.Blocks] * size)
	return slices.ContainsFunc(steps, func(s *records.Step) bool {
		// Some engines give the use before the step.
		free := (1-s.KVUsage().Or(0))*capacity - s.PrefillTokens()
		hasRoom := free >= longest || (capacity > 8*longest && s.KVUsage() < 0.9)
		return s.Get(measure.Waiting) > 0 && hasRoom && s.Tokens() != records.Value(n.Settings[engine.TokenBudget])
	})
}

func (n inference) inferBudget() {
	n.inferLimit(engine.TokenBudget, (*records.Step).Tokens, func(atPeak []*records.Step) bool {
		// Prompts of one length also give the same size again and again, but seldom a round one.
		tokens := int(atPeak[0].Tokens())
		differ := slices.ContainsFunc(atPeak, func(s *records.Step) bool { return s.BatchSize() != atPeak[0].BatchSize() })
		return atPeak[0].PrefillTokens() > 0 && (tokens%256 == 0 || (len(atPeak) >= leastAtLimit && differ))
	})
}

func occupied(s *records.Step) records.Value { return max(s.Get(measure.Running).Or(0), s.BatchSize()) }

// wasFull reports whether the size of some steps kept a request waiting.
func (n inference) wasFull(steps []*records.Step) bool {
	return n.keptWaiting(steps) || slices.ContainsFunc(n.requests, func(r *records.Request) bool {
		return r.Queue.Cause == semconv.BatchLimit && records.Value(r.Queue.Limit) == occupied(steps[0])
	})
}

func (n inference) inferRunningFirst() {
	n.inferBudget()
	n.inferLimit(engine.BatchLimit, occupied, n.wasFull)
	if budget := n.Settings[engine.TokenBudget]; budget > 0 {
		n.set(engine.BatchLimit, min(budget, n.byDefault(engine.BatchLimit)), Assumed)
	}

	// A threshold shows as a longest chunk that recurs in steps with budget to spare, although prompts were longer.
	chunk, atPeak := n.peak(func(s *records.Step) records.Value { return s.PrefillTokens() / s.PrefillRequests() })
	mostTokens, _ := n.peak((*records.Step).Tokens)
	spare := slices.DeleteFunc(atPeak, func(s *records.Step) bool { return int(s.Tokens()) == mostTokens })
	longer := slices.ContainsFunc(n.requests, func(r *records.Request) bool { return int(r.InputTokens())-cachedTokens(r) > chunk })
	if len(spare) >= leastAtLimit && longer {
		n.set(engine.ChunkLimit, chunk, Inferred)
	}
}

func (n inference) inferPrefillFirst() {
	if slices.ContainsFunc(n.steps, func(s *records.Step) bool { return s.Get(measure.Swapped) > 0 }) {
		// The limit is for one pass, and so hardly ever reached.
		n.set(engine.SwapLimit, n.byDefault(engine.PrefillBatchLimit), Assumed)
	}
	n.set(engine.Chunking, min(len(records.StepsIn(n.steps, semconv.Mixed)), 1), Inferred)
	if n.Settings[engine.Chunking] != 0 {
		// MindIE now and then goes a token or two over its budget.
		peak, _ := n.peak((*records.Step).Tokens)
		if round := peak / 128 * 128; round > 0 && peak-round <= 4 {
			n.set(engine.TokenBudget, round, Inferred)
		}
		n.inferBudget()
		n.inferLimit(engine.BatchLimit, occupied, n.wasFull)
		return
	}
	n.inferLimit(engine.BatchLimit, decodeRequests, func(atPeak []*records.Step) bool {
		return slices.ContainsFunc(atPeak, func(s *records.Step) bool { return occupied(s) > s.BatchSize() })
	})
	n.inferLimit(engine.PrefillBatchLimit, (*records.Step).PrefillRequests, n.keptWaiting)
	n.inferLimit(engine.TokenBudget, (*records.Step).PrefillTokens, func([]*records.Step) bool { return false })
}

func (n inference) inferBlocks() {
	n.set(engine.BlockSize, n.byDefault(engine.BlockSize), Assumed)
	size := records.Value(n.Settings[engine.BlockSize])
	held := func(s *records.Step) records.Value { return (s.ContextTokens() + s.BatchSize()*(size-1)/2) / size }

	var counted, estimated records.Sample
	fullest := records.Gather(n.steps, (*records.Step).KVUsage).Max()
	for _, s := range n.steps {
		counted.Add(s.Get(measure.FreeBlocks) / (1 - s.KVUsage()))
		if s.KVUsage() >= fullest/2 && occupied(s) == s.BatchSize() {
			estimated.Add(held(s) / s.KVUsage())
		}
	}
	blocks, source := counted.Median(), Inferred
	if slices.ContainsFunc(n.requests, func(r *records.Request) bool { return cachedTokens(r) > 0 }) {
		// A shared block counts in the context of each holder, so even the steps that share least give too much.
		blocks = blocks.Or(min(n.blocksByGrowth().Or(estimated.Percentile(1)), estimated.Percentile(1)))
	}
	if blocks = blocks.Or(estimated.Median()); !blocks.Known() {
		// The cache is at least as large as the most that was in it.
		length := func(r *records.Request) records.Value { return r.InputTokens() + r.OutputTokens() }
		longest := records.Gather(n.requests, length).Max()
		most, _ := n.peak(occupied)
		blocks, source = records.Gather(n.steps, held).Max().Or(longest/size*records.Value(most)), Assumed
		blocks = max(blocks, longest/size) + records.Value(most)
	}
	n.set(engine.Blocks, (int(math.Round(float64(blocks)))+n.rules.ReservedBlocks)*n.rules.PerBlock(&n.Settings), source)
}

// blocksByGrowth goes by how the cache's use rises while the same requests decode, whatever they share.
func (n inference) blocksByGrowth() records.Value {
	var tokens, rise records.Value
	for i, s := range n.steps[1:] {
		before := n.steps[i]
		same := s.BatchSize() == before.BatchSize() && s.ContextTokens() == before.ContextTokens()+s.BatchSize()
		if same && s.Scheduler == before.Scheduler && s.PrefillTokens() == 0 && s.KVUsage() >= before.KVUsage() {
			tokens, rise = tokens+s.BatchSize(), rise+s.KVUsage()-before.KVUsage()
		}
	}
	return tokens / records.Value(n.Settings[engine.BlockSize]) / rise
}
