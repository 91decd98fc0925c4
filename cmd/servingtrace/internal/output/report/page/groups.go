package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/groups"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
)

const shownGroups = 20

// groupTable is a table of groups, cut to those that delayed others most.
type groupTable struct {
	groups.Table
	Omitted int
	HasSLO  bool
}

// groupTables returns the table that --by asked for, and those by tenant and by model if there are several.
func groupTables(content Content) (tables []groupTable) {
	if content.Groups != nil {
		tables = append(tables, newGroupTable(content.Groups, content.SLO != nil))
	}
	for _, key := range []groups.Key{"tenant", "model"} {
		if content.Groups != nil && content.Groups.By == key {
			continue
		}
		tally := groups.NewTally(key)
		for _, r := range content.Recording.Requests {
			var verdict slo.Verdict
			if content.SLO != nil {
				verdict = content.SLO.Objectives.Judge(r)
			}
			tally.Add(r, verdict)
		}
		table := tally.Table()
		if named := slices.DeleteFunc(slices.Clone(table.Rows), isUnnamed); len(named) > 1 {
			tables = append(tables, newGroupTable(table, content.SLO != nil))
		}
	}
	return tables
}

func isUnnamed(row groups.Row) bool { return row.Name == groups.None }

func newGroupTable(table *groups.Table, hasSLO bool) groupTable {
	costliestFirst := func(a, b groups.Row) int { return cmp.Compare(b.CostToOthers, a.CostToOthers) }
	rows := slices.SortedStableFunc(slices.Values(table.Rows), costliestFirst)
	shown := min(len(rows), shownGroups)
	return groupTable{groups.Table{By: table.By, Rows: rows[:shown]}, len(rows) - shown, hasSLO}
}
