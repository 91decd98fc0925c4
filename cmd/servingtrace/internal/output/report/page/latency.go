package page

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

const (
	// colouredOwners tenants or models get a colour each, and the rest share one.
	colouredOwners = 6
	maxHostRows    = 64
	hostColumns    = 100
)

// requestPoints is one figure of one owner's requests, over the time of their arrival.
type requestPoints struct {
	Name string `json:"name"`
	// Colour is the owner's place, which is the same in each chart.
	Colour int            `json:"colour"`
	Points []requestPoint `json:"points"`
}

type requestPoint struct {
	At   value  `json:"at"`
	Ms   value  `json:"ms"`
	ID   string `json:"id"`
	Link string `json:"link,omitempty"`
}

// leadingOwners returns those behind an incident, and then those with the most requests.
func leadingOwners(content Content) []string {
	counts := map[string]int{}
	for _, r := range content.Recording.Requests {
		counts[incidents.Owner(r)]++
	}
	for _, incident := range content.ShownIncidents() {
		if incident.Behind != "" {
			counts[incident.Behind] += len(content.Recording.Requests)
		}
	}
	delete(counts, "")
	mostFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	owners := slices.SortedFunc(maps.Keys(counts), mostFirst)
	return owners[:min(len(owners), colouredOwners)]
}

func newRequestPoints(content Content, b bins, id measure.ID) (series []requestPoints) {
	rec, owners := content.Recording, leadingOwners(content)
	series = make([]requestPoints, len(owners)+1)
	for i, name := range append(slices.Clone(owners), "others") {
		series[i] = requestPoints{Name: name, Colour: i}
	}
	figure := func(r *records.Request) value { return r.Get(id) }
	known := slices.DeleteFunc(slices.Clone(rec.Requests), func(r *records.Request) bool { return figure(r).Or(0) <= 0 })
	for _, r := range downsample(known, b, func(r *records.Request) int64 { return r.Start }, figure) {
		at := slices.Index(owners, incidents.Owner(r))
		if at < 0 {
			at = len(owners)
		}
		dot := requestPoint{secondsInto(rec, r.Start), figure(r), r.ID, content.Link(r.Trace)}
		series[at].Points = append(series[at].Points, dot)
	}
	return slices.DeleteFunc(series, func(s requestPoints) bool { return len(s.Points) == 0 })
}

// hostRow is the longest time to first token among the requests that arrived at a host, for each of hostColumns.
type hostRow struct {
	Name  string  `json:"name"`
	Peaks []value `json:"peaks"`
}

// newHostRows returns the hosts with the highest peaks first, or nothing for a single host.
func newHostRows(rec *records.Recording) (rows []hostRow) {
	b := evenBins(rec.Start, rec.End, hostColumns)
	byHost := map[string][]value{}
	for _, r := range rec.Requests {
		if !r.FirstToken().Known() {
			continue
		}
		if byHost[r.Host] == nil {
			byHost[r.Host] = slices.Repeat([]value{records.Unknown}, b.count())
		}
		peak := &byHost[r.Host][b.of(r.Start)]
		*peak = max(peak.Or(0), r.FirstToken())
	}
	if len(byHost) < 2 {
		return nil
	}
	for name, peaks := range byHost {
		rows = append(rows, hostRow{name, peaks})
	}
	highest := func(row hostRow) value { return records.Gather(row.Peaks, func(v value) value { return v }).Max() }
	slices.SortFunc(rows, func(a, b hostRow) int {
		return cmp.Or(cmp.Compare(highest(b), highest(a)), cmp.Compare(a.Name, b.Name))
	})
	return rows[:min(len(rows), maxHostRows)]
}
