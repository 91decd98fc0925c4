package experts

import (
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// moveSpread is how far apart the ranks may report one new placement.
	moveSpread = int64(5 * time.Second)
	// keptPlacements is enough for the rows that come after their placement was replaced.
	keptPlacements = 4
	maxMoves       = 1000
)

// placement says which expert each slot holds. Each rank reports only the slots that it sends tokens to,
// and only when those change, so it takes all ranks' reports to know them all.
type placement struct {
	began int64
	// routes holds each rank's slot for each layer and expert. It is empty if experts lie in their own slots.
	routes map[*Rank][][]int32
	// reported is when each rank reported it.
	reported map[*Rank]int64
	// experts holds the expert of each layer and slot, once it is settled.
	experts [][]int32
	settled bool
	// rows wait for the ranks' reports to be complete.
	rows []row
}

func (m *Model) place(r *Rank, at int64, slots [][]int64) {
	routes := make([][]int32, len(slots))
	for layer := range slots {
		routes[layer] = make([]int32, len(slots[layer]))
		for expert, slot := range slots[layer] {
			routes[layer][expert] = int32(slot)
		}
	}
	p := m.current(at)
	if slices.EqualFunc(p.routes[r], routes, slices.Equal) {
		return // It is written again whenever recording is switched on.
	}
	if _, again := p.reported[r]; again || at-p.began > moveSpread {
		p = m.beginPlacement(at)
	}
	p.routes[r], p.reported[r], p.settled = routes, at, false
}

// current returns the latest placement. Before any report, that is the one without routes.
func (m *Model) current(at int64) *placement {
	if len(m.placements) == 0 {
		m.placements = []*placement{{began: at, routes: map[*Rank][][]int32{}, reported: map[*Rank]int64{}}}
	}
	return m.placements[len(m.placements)-1]
}

func (m *Model) beginPlacement(at int64) *placement {
	before := m.current(at)
	m.settle(before)
	if m.MoveCount++; len(m.Moves) < maxMoves {
		m.Moves = append(m.Moves, at)
	}
	p := &placement{began: at, routes: maps.Clone(before.routes), reported: map[*Rank]int64{}}
	before.routes = nil
	m.placements = append(m.placements, p)
	if len(m.placements) > keptPlacements {
		m.placements = slices.Delete(m.placements, 0, 1)
	}
	return p
}

// hold counts a row as soon as the latest placement is known whole.
func (m *Model) hold(r row) {
	p := m.current(r.end)
	p.rows = append(p.rows, r)
	if r.end-p.began > moveSpread {
		m.settle(p)
	}
}

// settle works out the experts of a placement's slots, and counts the rows that waited for that.
func (m *Model) settle(p *placement) {
	if !p.settled {
		p.experts, p.settled = nil, true
		for _, r := range m.Ranks {
			p.addRoutes(p.routes[r])
		}
	}
	for _, r := range p.rows {
		m.count(r)
	}
	p.rows = nil
}

func (p *placement) addRoutes(routes [][]int32) {
	for layer, slots := range routes {
		if layer == len(p.experts) {
			p.experts = append(p.experts, nil)
		}
		for expert, slot := range slots {
			for len(p.experts[layer]) <= int(slot) {
				p.experts[layer] = append(p.experts[layer], UnknownExpert)
			}
			p.experts[layer][slot] = int32(expert)
		}
	}
}

func (p *placement) expertIn(layer, slot int) int {
	switch {
	case p.experts == nil:
		return slot
	case layer >= len(p.experts) || slot >= len(p.experts[layer]):
		return UnknownExpert
	}
	return int(p.experts[layer][slot])
}

// since returns when a rank took it up.
func (p *placement) since(r *Rank) int64 {
	if at, ok := p.reported[r]; ok {
		return at
	}
	return p.began
}

// placementAt returns the one that a rank ran at a time, or else the oldest that is kept.
func (m *Model) placementAt(r *Rank, at int64) *placement {
	for _, p := range slices.Backward(m.placements) {
		if p.since(r) <= at {
			return p
		}
	}
	return m.placements[0]
}

// count gives each slot's tokens to its expert. If that changed since the row before, nothing says how many
// came before the change. The earlier expert is then taken to have gone on at its rate.
func (m *Model) count(r row) {
	c := &r.rank.counters[r.counter]
	before, after := m.placementAt(r.rank, r.start), m.placementAt(r.rank, r.end)
	for layer, slots := range r.tokens {
		for i, tokens := range slots {
			slot := r.rank.Number*len(slots) + i
			earlier, later := before.expertIn(layer, slot), after.expertIn(layer, slot)
			if earlier != later {
				m.Estimated += tokens
				usual := tokens
				if layer < len(c.previous) && i < len(c.previous[layer]) {
					usual = c.previous[layer][i]
				}
				shareBefore := float64(after.since(r.rank)-r.start) / float64(r.end-r.start)
				moved := min(tokens, int64(math.Round(float64(usual)*shareBefore)))
				c.tokens[cell{layer, earlier}] += moved
				tokens -= moved
			}
			c.tokens[cell{layer, later}] += tokens
		}
	}
	if r.start < r.end { // An opening row may hold any number of passes.
		c.previous = r.tokens
	}
}
