package overlap

import (
	"cmp"
	"slices"
)

// Range is the times from From to To, with both ends. It is empty if it is zero or ends before it begins.
type Range struct{ From, To int64 }

// IsEmpty reports whether the range holds no time.
func (r Range) IsEmpty() bool { return r.To == 0 || r.To < r.From }

// Meets reports whether two ranges have a time in common.
func (r Range) Meets(other Range) bool {
	return !r.IsEmpty() && !other.IsEmpty() && r.From <= other.To && other.From <= r.To
}

// Join returns the least range that holds both.
func (r Range) Join(other Range) Range {
	switch {
	case r.IsEmpty():
		return other
	case other.IsEmpty():
		return r
	}
	return Range{min(r.From, other.From), max(r.To, other.To)}
}

// Ranges is a set of times, as ranges in order that do not meet. It is never changed in place.
type Ranges []Range

// With returns the set with a range added.
func (rs Ranges) With(added Range) Ranges {
	if added.IsEmpty() || rs.Covers(added) {
		return rs
	}
	var result Ranges
	for _, r := range rs {
		if r.Meets(added) {
			added = added.Join(r)
		} else {
			result = append(result, r)
		}
	}
	result = append(result, added)
	slices.SortFunc(result, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	return result
}

// Covers reports whether the set holds all of a range.
func (rs Ranges) Covers(part Range) bool {
	for _, r := range rs {
		if r.From <= part.From && part.To <= r.To {
			return true
		}
	}
	return false
}

// Holds reports whether a time is in the set.
func (rs Ranges) Holds(t int64) bool { return rs.Covers(Range{t, t}) }

// FirstOutside returns the earliest time from t on that is not in the set.
func (rs Ranges) FirstOutside(t int64) int64 {
	for _, r := range rs {
		if r.From <= t && t <= r.To {
			t = r.To + 1
		}
	}
	return t
}
