package requests

import (
	"cmp"
	"slices"
)

const (
	// A holder gets a total of its own once it holds notableShare of what a step's waiting requests lack.
	notableShare = 0.1
	// maxHolders is more than can be notable in one step.
	maxHolders = 12
)

// holder names a request, or with a zero Serial a tenant or model.
type holder struct {
	Serial uint64
	Name   string
}

// holderTotal is a running total of the nanoseconds for which a holder has kept the queue waiting.
type holderTotal struct {
	holder
	// Total never falls, so that notes of it stay valid. Its first Inherited were of holders that had this place before.
	Total, Inherited int64
	// LastNotable is when the holder was last notable.
	LastNotable int64
}

// holderTotals keeps totals for the holders that were notable most recently.
type holderTotals []holderTotal

// add credits a holder with its share of a stretch of time that begins at a moment.
func (h *holderTotals) add(who holder, share float64, at, length int64) {
	notable := share >= notableShare
	place := slices.IndexFunc(*h, func(total holderTotal) bool { return total.holder == who })
	switch {
	case place < 0 && !notable:
		return
	case place < 0:
		place = h.makeRoom()
		(*h)[place].holder = who
	}
	total := &(*h)[place]
	total.Total += int64(share * float64(length))
	if notable {
		total.LastNotable = at
	}
}

func (h *holderTotals) makeRoom() (place int) {
	if len(*h) < maxHolders {
		*h = append(*h, holderTotal{})
		return len(*h) - 1
	}
	for i, total := range *h {
		if total.LastNotable < (*h)[place].LastNotable {
			place = i
		}
	}
	(*h)[place].Inherited = (*h)[place].Total
	return place
}

// note returns the totals as they stand, for a later call of since.
func (h *holderTotals) note() (noted []int64) {
	for _, total := range *h {
		noted = append(noted, total.Total)
	}
	return noted
}

// holding is for how many nanoseconds a holder kept a request waiting.
type holding struct {
	holder
	amount int64
}

// since returns what each holder has added since a note was taken, the largest first.
func (h *holderTotals) since(noted []int64) (added []holding) {
	for i, total := range *h {
		before := total.Inherited
		if i < len(noted) {
			before = max(before, noted[i])
		}
		if total.Total > before {
			added = append(added, holding{total.holder, total.Total - before})
		}
	}
	slices.SortStableFunc(added, func(a, b holding) int { return cmp.Compare(b.amount, a.amount) })
	return added
}

// groupShares adds up one step's shares by tenant or model, in the order in which those first come.
type groupShares struct {
	names  []string
	shares map[string]float64
}

func (g *groupShares) reset() {
	g.names = g.names[:0]
	clear(g.shares)
}

func (g *groupShares) add(name string, share float64) {
	sum, known := g.shares[name]
	if !known {
		g.names = append(g.names, name)
	}
	g.shares[name] = sum + share
}
