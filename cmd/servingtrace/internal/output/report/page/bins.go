package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// These bound the page's size, however long the run.
const (
	maxPoints      = 3000
	runBins        = 600
	incidentBins   = 150
	shownIncidents = 6
)

// bins cuts the run into pieces of time. It holds their edges.
type bins []int64

func evenBins(start, end int64, count int) (edges bins) {
	for i := range count {
		edges = append(edges, start+int64(float64(end-start)*float64(i)/float64(count)))
	}
	return slices.Compact(append(edges, end+1))
}

// newBins cuts more finely in and around incidents, where the reader will zoom in.
func newBins(content Content) bins {
	rec := content.Recording
	edges := evenBins(rec.Start, rec.End, runBins)
	for _, incident := range content.ShownIncidents() {
		start, end := incident.Start.UnixNano(), incident.End.UnixNano()
		margin := (end - start) / 2
		start, end = max(start-margin, rec.Start), min(end+margin, rec.End)
		if (end-start)/incidentBins < (rec.End-rec.Start)/runBins {
			edges = append(edges, evenBins(start, end, incidentBins)...)
		}
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

func (b bins) count() int { return len(b) - 1 }

// of returns the bin that holds a moment, or the nearest.
func (b bins) of(at int64) int {
	after, _ := slices.BinarySearch(b, at+1)
	return min(max(after-1, 0), b.count()-1)
}

// downsample keeps the median and the greatest item of each bin, so that no spike is lost. Few items are all kept.
func downsample[T any](items []T, b bins, at func(T) int64, size func(T) records.Value) (kept []T) {
	if len(items) <= maxPoints {
		return items
	}
	groups := make([][]T, b.count())
	for _, item := range items {
		bin := b.of(at(item))
		groups[bin] = append(groups[bin], item)
	}
	for _, group := range groups {
		if len(group) > 2 {
			slices.SortStableFunc(group, func(a, b T) int { return cmp.Compare(size(a), size(b)) })
			group = []T{group[(len(group)-1)/2], group[len(group)-1]}
		}
		kept = append(kept, group...)
	}
	return kept
}
