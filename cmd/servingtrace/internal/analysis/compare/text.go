package compare

import (
	"fmt"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// Lines returns the table. Stage names in it are the recording's text.
func (c Comparison) Lines() []string {
	const layout = "%-38s %10s %10s %9s %8s  %s"
	lines := []string{strings.TrimRight(fmt.Sprintf(layout, "", "baseline", "candidate", "change", "noise", ""), " ")}
	section := func(group, heading string) {
		lines = append(lines, heading)
		for _, row := range c.Rows {
			if row.Group == group {
				noise := strings.TrimPrefix(signed(row.Noise), "+")
				lines = append(lines, fmt.Sprintf(layout, "  "+row.Name+", "+row.Unit,
					row.Baseline.Short(), row.Candidate.Short(), signed(row.Change), noise, row.Verdict))
			}
		}
	}
	if len(c.Rows) > 0 && c.Rows[0].Group == requestGroup {
		section(requestGroup, requestGroup)
	}
	for _, m := range c.Matches {
		heading := fmt.Sprintf("means of %d pairs of like shape, from %d and %d steps", m.Pairs, m.Baseline, m.Candidate)
		switch m.Pairs {
		case 0:
			heading = fmt.Sprintf("%d and %d steps, not compared: %s", m.Baseline, m.Candidate, m.Reason)
		case 1:
			heading = fmt.Sprintf("one pair of like shape, from %d and %d steps", m.Baseline, m.Candidate)
		}
		section(stepGroup(m.Phase), stepGroup(m.Phase)+": "+heading)
	}
	return lines
}

func signed(share value) string {
	if !share.Known() {
		return records.NoValue
	}
	return fmt.Sprintf("%+.1f%%", 100*share)
}
