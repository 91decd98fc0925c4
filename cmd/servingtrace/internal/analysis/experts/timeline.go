package experts

import (
	"slices"
	"time"
)

const (
	maxBins   = 64
	narrowest = int64(time.Second)
)

// bins divides time. The bins double in width whenever there would be too many.
type bins struct{ origin, width int64 }

// addToTimeline spreads a row's tokens evenly over the time since the row before.
func (m *Model) addToTimeline(r row) {
	if r.start == r.end {
		return
	}
	if m.bins.width == 0 {
		m.bins = bins{origin: r.start, width: narrowest}
	}
	for (r.end-m.bins.origin)/m.bins.width >= maxBins {
		m.widenBins()
	}
	rank := r.rank
	if rank.first == 0 || r.start < rank.first {
		rank.first = r.start
	}
	rank.last = max(rank.last, r.end)
	c := &rank.counters[r.counter]
	for from := max(r.start, m.bins.origin); from < r.end; {
		at := (from - m.bins.origin) / m.bins.width
		to := min(r.end, m.bins.origin+(at+1)*m.bins.width)
		for int64(len(c.timeline)) <= at {
			c.timeline = append(c.timeline, bin{tokens: make([]float64, len(r.tokens))})
		}
		c.timeline[at].add(r, float64(to-from)/float64(r.end-r.start))
		from = to
	}
}

// bin is one counter's part of a period.
type bin struct {
	rows float64
	// tokens is by layer.
	tokens []float64
}

func (b *bin) add(r row, share float64) {
	b.rows += share
	for layer := range min(len(r.tokens), len(b.tokens)) {
		for _, tokens := range r.tokens[layer] {
			b.tokens[layer] += share * float64(tokens)
		}
	}
}

func (m *Model) widenBins() {
	m.bins.width *= 2
	for _, r := range m.Ranks {
		for i := range r.counters {
			r.counters[i].timeline = joinPairs(r.counters[i].timeline)
		}
	}
}

func joinPairs(narrow []bin) (wide []bin) {
	for pair := range slices.Chunk(narrow, 2) {
		joined := pair[0]
		for _, second := range pair[1:] {
			joined.rows += second.rows
			for layer := range min(len(second.tokens), len(joined.tokens)) {
				joined.tokens[layer] += second.tokens[layer]
			}
		}
		wide = append(wide, joined)
	}
	return wide
}

// Imbalance is how many times the mean of the ranks' tokens the busiest rank had, around a time.
type Imbalance struct {
	At int64
	// Mean is over the layers, and Worst that of the worst one.
	Mean, Worst float64
}

// Timeline returns the imbalance in each bin that all ranks' rows cover whole.
func (m *Model) Timeline() (points []Imbalance) {
	for at := range maxBins {
		from := m.bins.origin + int64(at)*m.bins.width
		uncovered := func(r *Rank) bool {
			return r.first > from || r.last < from+m.bins.width
		}
		if len(m.Ranks) < 2 || slices.ContainsFunc(m.Ranks, uncovered) {
			continue
		}
		if ratios := m.imbalanceByLayer(at); len(ratios) > 0 {
			point := Imbalance{At: from + m.bins.width/2, Worst: slices.Max(ratios)}
			for _, ratio := range ratios {
				point.Mean += ratio / float64(len(ratios))
			}
			points = append(points, point)
		}
	}
	return points
}

func (m *Model) imbalanceByLayer(at int) (ratios []float64) {
	for layer := range m.Layers {
		loads := make([]float64, len(m.Ranks))
		for _, phase := range Phases {
			m.addLoads(loads, phase, at, layer)
		}
		var sum float64
		for _, load := range loads {
			sum += load
		}
		if sum > 0 {
			ratios = append(ratios, slices.Max(loads)*float64(len(loads))/sum)
		}
	}
	return ratios
}

// addLoads adds each rank's tokens of a phase. All ranks run the same passes, so each is scaled to the same
// number of rows: ranks whose times differ a little would otherwise seem uneven.
func (m *Model) addLoads(loads []float64, phase string, at, layer int) {
	perRow := make([]float64, len(m.Ranks))
	var rows float64
	for i, r := range m.Ranks {
		found := slices.IndexFunc(r.counters[:], func(c counter) bool { return c.phase == phase && at < len(c.timeline) })
		if found < 0 {
			return
		}
		b := r.counters[found].timeline[at]
		if b.rows == 0 || layer >= len(b.tokens) {
			return
		}
		perRow[i] = b.tokens[layer] / b.rows
		rows += b.rows
	}
	for i := range loads {
		loads[i] += perRow[i] * rows
	}
}
