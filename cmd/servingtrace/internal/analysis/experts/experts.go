// Package experts adds up the spans of expert load. Its memory depends on the model, and not on a recording's length.
package experts

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// UnknownExpert stands for the expert in a slot to which no recorded rank sends tokens.
const UnknownExpert = -1

// Model is the load of one instance's experts.
type Model struct {
	Name string
	// Ranks is in order of their numbers, after Finish.
	Ranks  []*Rank
	Layers int
	// Start and End bound its rows.
	Start, End int64
	// Moves holds the times of the first maxMoves new placements, and MoveCount counts all.
	Moves     []int64
	MoveCount int
	// Estimated counts the tokens of slots that changed their expert between two rows.
	Estimated int64

	// placements holds the last few, oldest first. Rows come late, and ranks do not move at quite one time.
	placements []*placement
	bins       bins
}

// Rank is one worker's load.
type Rank struct {
	Number int
	Host   string
	PID    int64
	// Slots is how many experts it holds in each layer.
	Slots    int
	counters [2]counter
	// first and last bound the time that its counters' timelines cover.
	first, last int64
}

// counter is what one of a rank's two counters has counted.
type counter struct {
	phase  string
	tokens map[cell]int64
	// previous is its last row.
	previous [][]int64
	timeline []bin
}

type cell struct{ layer, expert int }

type row struct {
	rank       *Rank
	counter    int
	start, end int64
	tokens     [][]int64
}

// Models holds each instance's. The zero value is ready for use.
type Models []*Model

// Add takes a span of one rank on a host.
func (all *Models) Add(host string, span ptrace.Span) {
	attrs := span.Attributes()
	table := readLayers(attrs)
	if len(table) == 0 {
		return
	}
	m := all.named(semconv.Text(attrs, semconv.RankGroup))
	start, end := int64(span.StartTimestamp()), int64(span.EndTimestamp())
	m.Start, m.End = min(cmp.Or(m.Start, start), start), max(m.End, end)
	rank := m.rank(host, attrs)
	if span.Name() == semconv.ExpertPlacement {
		m.place(rank, end, table)
		return
	}
	counter, _ := semconv.Number(attrs, semconv.ExpertCounter)
	r := row{rank: rank, counter: int(counter) & 1, start: start, end: end, tokens: table}
	m.Layers, rank.Slots = max(m.Layers, len(table)), len(table[0])
	rank.notePhase(r.counter, semconv.Text(attrs, semconv.ExpertPhase))
	m.addToTimeline(r)
	m.hold(r)
}

func readLayers(attrs pcommon.Map) (table [][]int64) {
	for {
		list, ok := attrs.Get(semconv.ExpertLayerPrefix + strconv.Itoa(len(table)))
		if !ok || list.Type() != pcommon.ValueTypeSlice {
			return table
		}
		numbers := make([]int64, list.Slice().Len())
		for i, number := range list.Slice().All() {
			numbers[i] = number.Int()
		}
		table = append(table, numbers)
	}
}

func (all *Models) named(name string) *Model {
	if at := slices.IndexFunc(*all, func(m *Model) bool { return m.Name == name }); at >= 0 {
		return (*all)[at]
	}
	m := &Model{Name: name}
	*all = append(*all, m)
	return m
}

func (m *Model) rank(host string, attrs pcommon.Map) *Rank {
	pid, _ := semconv.Number(attrs, semconv.ProcessID)
	if at := slices.IndexFunc(m.Ranks, func(r *Rank) bool { return r.PID == int64(pid) && r.Host == host }); at >= 0 {
		return m.Ranks[at]
	}
	number, _ := semconv.Number(attrs, semconv.Rank)
	r := &Rank{Number: int(number), Host: host, PID: int64(pid)}
	r.counters[0].tokens, r.counters[1].tokens = map[cell]int64{}, map[cell]int64{}
	m.Ranks = append(m.Ranks, r)
	return r
}

// notePhase keeps the latest guess, which rests on the most rows. The other counter is then of the other phase.
func (r *Rank) notePhase(counter int, phase string) {
	r.counters[counter].phase = phase
	r.counters[1-counter].phase = map[string]string{semconv.Prefill: semconv.Decode, semconv.Decode: semconv.Prefill}[phase]
}

// Finish counts the rows that wait for their placement, and drops the models that have no load.
func (all *Models) Finish() {
	for _, m := range *all {
		for _, p := range m.placements {
			m.settle(p)
		}
		m.Ranks = slices.DeleteFunc(m.Ranks, func(r *Rank) bool { return r.Slots == 0 })
		slices.SortStableFunc(m.Ranks, func(a, b *Rank) int { return cmp.Compare(a.Number, b.Number) })
	}
	*all = slices.DeleteFunc(*all, func(m *Model) bool { return len(m.Ranks) == 0 })
}

// Expert is the load of one expert in one layer.
type Expert struct {
	Layer, Number int
	Tokens        int64
	// ByPhase has the key "" for tokens of no known phase.
	ByPhase map[string]int64
	// ByRank has the ranks that ran it, in the order of Model.Ranks.
	ByRank []RankTokens
}

// RankTokens is a rank's part of an expert's tokens.
type RankTokens struct {
	*Rank
	Tokens int64
}

// Busiest returns the rank that ran most of its tokens.
func (e *Expert) Busiest() RankTokens {
	return slices.MaxFunc(e.ByRank, func(a, b RankTokens) int { return cmp.Compare(a.Tokens, b.Tokens) })
}

// ByLayer returns each layer's experts, in order of their numbers.
func (m *Model) ByLayer() [][]*Expert {
	found := map[cell]*Expert{}
	for _, r := range m.Ranks {
		for _, c := range r.counters {
			for at, tokens := range c.tokens {
				if found[at] == nil {
					found[at] = &Expert{Layer: at.layer, Number: at.expert, ByPhase: map[string]int64{}}
				}
				found[at].add(r, c.phase, tokens)
			}
		}
	}
	layers := make([][]*Expert, m.Layers)
	for _, e := range slices.SortedFunc(maps.Values(found), func(a, b *Expert) int { return a.Number - b.Number }) {
		if e.Number != UnknownExpert || e.Tokens > 0 {
			layers[e.Layer] = append(layers[e.Layer], e)
		}
	}
	return layers
}

func (e *Expert) add(r *Rank, phase string, tokens int64) {
	e.Tokens += tokens
	e.ByPhase[phase] += tokens
	if len(e.ByRank) == 0 || e.ByRank[len(e.ByRank)-1].Rank != r {
		e.ByRank = append(e.ByRank, RankTokens{Rank: r})
	}
	e.ByRank[len(e.ByRank)-1].Tokens += tokens
}

// TokensByLayer returns the rank's tokens in the phases given.
func (r *Rank) TokensByLayer(layers int, phases ...string) []int64 {
	sums := make([]int64, layers)
	for _, c := range r.counters {
		if !slices.Contains(phases, c.phase) {
			continue
		}
		for at, tokens := range c.tokens {
			sums[at.layer] += tokens
		}
	}
	return sums
}

// Phases lists the keys of Expert.ByPhase.
var Phases = []string{semconv.Prefill, semconv.Decode, ""}
