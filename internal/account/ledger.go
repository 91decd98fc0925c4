package account

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// mostFiles bounds a ledger's memory. Further files are entered together, as otherFiles.
	mostFiles  = 4096
	otherFiles = "other files"
	// mostNames and longestName bound a warning's length.
	mostNames   = 4
	longestName = 60
)

// Ledger sums entries by file. Its zero value is ready. It is not safe for concurrent use.
type Ledger struct {
	totals map[place]*Total
	gaps   map[gapKey]*Gap
	// order holds the gaps as they appeared, and unwarned those that NewGaps has not returned.
	order, unwarned []gapKey
}

type place struct {
	path string
	kind Kind
}

type gapKey struct {
	path  string
	cause *Cause
}

// Add enters amounts of one file. The path is empty for what belongs to no one file.
func (l *Ledger) Add(path string, entries ...Entry) {
	for _, entry := range entries {
		if entry.Amount > 0 {
			l.add(path, entry)
		}
	}
}

func (l *Ledger) add(path string, entry Entry) {
	if l.totals == nil {
		l.totals, l.gaps = map[place]*Total{}, map[gapKey]*Gap{}
	}
	if l.totals[place{path, entry.Kind}] == nil && len(l.totals) >= mostFiles {
		path = otherFiles
	}
	total := l.totals[place{path, entry.Kind}]
	if total == nil {
		total = &Total{Kind: entry.Kind}
		l.totals[place{path, entry.Kind}] = total
	}
	switch {
	case entry.cause != nil:
		total.NotUnderstood += entry.Amount
		l.gap(gapKey{path, entry.cause}).add(entry)
	case entry.ignored:
		total.Ignored += entry.Amount
	default:
		total.Used += entry.Amount
	}
}

func (l *Ledger) gap(key gapKey) *Gap {
	if l.gaps[key] == nil {
		l.gaps[key] = &Gap{Path: key.path, Kind: key.cause.Kind, Problem: key.cause.Problem, Advice: key.cause.Advice}
		l.order, l.unwarned = append(l.order, key), append(l.unwarned, key)
	}
	return l.gaps[key]
}

func (g *Gap) add(entry Entry) {
	g.Amount += entry.Amount
	name := strings.ToValidUTF8(entry.name[:min(len(entry.name), longestName)], "")
	if name != "" && len(g.Names) < mostNames && !slices.Contains(g.Names, name) {
		g.Names = append(g.Names, strings.Clone(name))
	}
}

// material returns a gap as it stands, and whether its share is above its cause's tolerance.
func (l *Ledger) material(key gapKey) (Gap, bool) {
	gap := *l.gaps[key]
	gap.Of = l.totals[place{key.path, gap.Kind}].sum()
	gap.Share = gap.Amount / gap.Of
	return gap, gap.Share > key.cause.Tolerance
}

// NewGaps returns the material gaps that it has not returned before.
func (l *Ledger) NewGaps() (gaps []Gap) {
	l.unwarned = slices.DeleteFunc(l.unwarned, func(key gapKey) bool {
		gap, material := l.material(key)
		if material {
			gaps = append(gaps, gap)
		}
		return material
	})
	return gaps
}

// Statement returns the totals over all files, and the material gaps.
func (l *Ledger) Statement() (s Statement) {
	byPath := func(a, b place) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.path, b.path)) }
	for _, at := range slices.SortedFunc(maps.Keys(l.totals), byPath) {
		s.addTotal(*l.totals[at])
	}
	for _, key := range l.order {
		if gap, material := l.material(key); material {
			s.Gaps = append(s.Gaps, gap)
		}
	}
	return s
}
