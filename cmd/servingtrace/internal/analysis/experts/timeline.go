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
	for from := max(r.start, m.bins.origin); from < r.end; {
		bin := (from - m.bins.origin) / m.bins.width
		to := min(r.end, m.bins.origin+(bin+1)*m.bins.width)
		for int64(len(rank.timeline)) <= bin {
			rank.timeline = append(rank.timeline, make([]float64, len(r.tokens)))
		}
		share := float64(to-from) / float64(r.end-r.start)
		for layer := range min(len(r.tokens), len(rank.timeline[bin])) {
			for _, tokens := range r.tokens[layer] {
				rank.timeline[bin][layer] += share * float64(tokens)
			}
		}
		from = to
	}
}

func (m *Model) widenBins() {
	m.bins.width *= 2
	for _, r := range m.Ranks {
		var wider [][]float64
		for pair := range slices.Chunk(r.timeline, 2) {
			for _, second := range pair[1:] {
				for layer := range min(len(second), len(pair[0])) {
					pair[0][layer] += second[layer]
				}
			}
			wider = append(wider, pair[0])
		}
		r.timeline = wider
	}
}

// Imbalance is how many times the mean of the ranks' tokens the busiest rank had, around a time.
type Imbalance struct {
	At int64
	// Mean is over the layers, and Worst that of the worst one.
	Mean, Worst float64
}

// Timeline returns the imbalance in each bin that all ranks' rows cover whole.
func (m *Model) Timeline() (points []Imbalance) {
	for bin := range maxBins {
		from := m.bins.origin + int64(bin)*m.bins.width
		uncovered := func(r *Rank) bool {
			return bin >= len(r.timeline) || r.first > from || r.last < from+m.bins.width
		}
		if len(m.Ranks) < 2 || slices.ContainsFunc(m.Ranks, uncovered) {
			continue
		}
		if ratios := m.imbalanceByLayer(bin); len(ratios) > 0 {
			point := Imbalance{At: from + m.bins.width/2, Worst: slices.Max(ratios)}
			for _, ratio := range ratios {
				point.Mean += ratio / float64(len(ratios))
			}
			points = append(points, point)
		}
	}
	return points
}

func (m *Model) imbalanceByLayer(bin int) (ratios []float64) {
	for layer := range m.Layers {
		var most, sum float64
		for _, r := range m.Ranks {
			if layer < len(r.timeline[bin]) {
				most, sum = max(most, r.timeline[bin][layer]), sum+r.timeline[bin][layer]
			}
		}
		if sum > 0 {
			ratios = append(ratios, most*float64(len(m.Ranks))/sum)
		}
	}
	return ratios
}
