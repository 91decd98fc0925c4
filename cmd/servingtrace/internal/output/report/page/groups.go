package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

const shownGroups = 20

// groupRow is the requests of one model and tenant.
type groupRow struct {
	Name                                           string
	Requests                                       int
	FirstToken                                     records.Statistics
	OutputTokens, PerToken, EndToEnd, CostToOthers value
}

// groupRows returns nothing unless there are several groups.
func groupRows(rec *records.Recording) (rows []groupRow) {
	groups := map[[2]string][]*records.Request{}
	for _, r := range rec.Requests {
		key := [2]string{cmp.Or(r.Model, records.NoValue), r.Tenant}
		groups[key] = append(groups[key], r)
	}
	if len(groups) < 2 {
		return nil
	}
	for key, requests := range groups {
		all := func(id measure.ID) records.Sample { return records.GatherMeasurement(requests, id) }
		rows = append(rows, groupRow{
			Name: strings.TrimSuffix(key[0]+" · "+key[1], " · "), Requests: len(requests),
			FirstToken: all(measure.TimeToFirstToken).Statistics(), OutputTokens: all(measure.OutputTokens).Sum(),
			PerToken: all(measure.TimePerOutputToken).Median(), EndToEnd: all(measure.EndToEnd).Median(),
			CostToOthers: all(measure.CostToOthers).Sum(),
		})
	}
	slices.SortFunc(rows, func(a, b groupRow) int {
		return cmp.Or(cmp.Compare(b.CostToOthers, a.CostToOthers), b.Requests-a.Requests, cmp.Compare(a.Name, b.Name))
	})
	return rows[:min(len(rows), shownGroups)]
}
