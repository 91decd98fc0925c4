package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
)

// addSelectionFlags adds the flags that choose a part of the recording.
func (in *input) addSelectionFlags(flags *pflag.FlagSet) {
	flags.Var(&in.selection.From, "from", "take only what began at this time or later: 14:02, or RFC 3339")
	flags.Var(&in.selection.To, "to", "take only what began before this time")
	flags.DurationVar(&in.selection.Last, "last", 0, "take only this much before the recording's end or --to, such as 5m")
	flags.StringVar(&in.selection.Run, "run", "", "take only one start of the server: `latest`, or its number from 1")
}

// addBreakdownFlags adds those, and the flags that add to the summary.
func (in *input) addBreakdownFlags(flags *pflag.FlagSet) {
	in.addSelectionFlags(flags)
	in.addSummaryFlags(flags)
}

func (in *input) addSummaryFlags(flags *pflag.FlagSet) {
	flags.Var(&in.breakdown.By, "by", "give latency and use of the server for each model, tenant or host")
	flags.Var(&in.breakdown.SLO, "slo", "judge requests by limits on ttft, tpot and e2e, as ttft=500ms,tpot=20ms")
}

// findingsText returns a paragraph for each finding.
func findingsText(found []findings.Finding) string {
	var out strings.Builder
	for _, finding := range found {
		fmt.Fprint(&out, "finding: ", printable(finding.Title))
		if finding.Share.Known() {
			fmt.Fprintf(&out, " (%s of request time)", finding.Share.Percent())
		}
		fmt.Fprintf(&out, "\n  %s\n  Try: %s\n\n", printable(strings.Join(finding.Evidence, " ")), printable(finding.Try))
	}
	return out.String()
}
