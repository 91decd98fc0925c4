package groups

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
)

const shownRows = 20

// Unnamed reports whether there are requests, and the files give the key of none.
func (t *Table) Unnamed() bool { return len(t.Rows) == 1 && t.Rows[0].Name == None }

// String returns the table for a terminal.
func (t *Table) String() string {
	var out strings.Builder
	cells := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	hasSLO := slices.ContainsFunc(t.Rows, func(row Row) bool { return row.Met.Known() })
	line := func(met string, others ...string) {
		if hasSLO {
			others = append(others, met)
		}
		_, _ = fmt.Fprintln(cells, strings.Join(others, "\t"))
	}
	line("met SLO", "by "+string(t.By), "requests", "ttft p50", "p99", "tpot p50", "p99", "e2e p50", "p99",
		"batch slots", "KV cache", "cost others")
	for _, row := range t.Rows[:min(len(t.Rows), shownRows)] {
		line(slo.Percent(row.Met), records.Escaped(row.Name), fmt.Sprint(row.Requests),
			row.FirstToken.P50.Duration(), row.FirstToken.P99.Duration(),
			row.EachToken.P50.Duration(), row.EachToken.P99.Duration(),
			row.EndToEnd.P50.Duration(), row.EndToEnd.P99.Duration(),
			row.SlotShare.Percent(), row.CacheShare.Percent(), row.CostToOthers.Duration())
	}
	_ = cells.Flush() // A strings.Builder takes everything.
	if more := len(t.Rows) - shownRows; more > 0 {
		fmt.Fprintf(&out, "and %d more, which a report's summary.json lists\n", more)
	}
	return out.String()
}
