package requests

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// MaxSubspans leaves room for the request and its phases in a trace of 100 spans.
const MaxSubspans = 90

// SubspanKind says what a Subspan shows.
type SubspanKind uint8

// The values are stored: add new kinds at the end.
const (
	PrefillStep SubspanKind = iota
	Preemption
	Stall
)

// Subspan is a span under one of a request's phases.
type Subspan struct {
	Kind       SubspanKind
	Start, End int64
	Step       ids.Ref
	// Tokens is the size of a PrefillStep's chunk, or event.Unknown.
	Tokens int64
	// The rest is of a Stall: how many steps it holds, and by how much they were delayed.
	Cause        string
	Culprit      steps.RequestRef
	Steps, Delay int64
}

func (s *Subspan) length() int64 { return s.End - s.Start }

func (r *Request) addSubspan(added Subspan) {
	r.Subspans = append(r.Subspans, added)
	r.trimSubspans()
}

// addStalls is addSubspan for each in turn. Most are shorter than all that are kept.
func (r *Request) addStalls(stalls []Subspan) {
	r.Subspans = slices.Grow(r.Subspans, min(len(stalls), r.maxStalls+1))
	least := r.leastStallKept()
	for i := range stalls {
		if stalls[i].length() < least {
			r.OmittedSubspans++
			continue
		}
		r.addSubspan(stalls[i])
		least = r.leastStallKept()
	}
}

// leastStallKept returns the length below which a further stall would be dropped at once.
func (r *Request) leastStallKept() int64 {
	count, least := 0, int64(math.MaxInt64)
	for i := range r.Subspans {
		if s := &r.Subspans[i]; s.Kind == Stall {
			count, least = count+1, min(least, s.length())
		}
	}
	if count != r.maxStalls {
		return math.MinInt64
	}
	return least
}

// trimSubspans keeps the longest stalls, and then the longest subspans of any kind.
// On a busy server each prefill stalls all the other members, so stalls would be most of all spans.
func (r *Request) trimSubspans() {
	r.keepLongest(r.maxStalls, func(s *Subspan) bool { return s.Kind == Stall })
	if len(r.Subspans) > MaxSubspans {
		r.keepLongest(MaxSubspans, func(*Subspan) bool { return true })
	}
}

func (r *Request) keepLongest(limit int, among func(*Subspan) bool) {
	for {
		count, shortest := 0, 0
		for i := range r.Subspans {
			if s := &r.Subspans[i]; among(s) {
				count++
				if count == 1 || s.length() < r.Subspans[shortest].length() {
					shortest = i
				}
			}
		}
		if count <= limit {
			return
		}
		r.Subspans = slices.Delete(r.Subspans, shortest, shortest+1)
		r.OmittedSubspans++
	}
}
