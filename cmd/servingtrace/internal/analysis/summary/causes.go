package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	shownCulprits = 3
	// leastShare of all request time is worth a line.
	leastShare = 0.001
)

// causes sums the requests' time budgets, and keeps those that cost others most.
type causes struct {
	// budget is in the order of semconv.BudgetParts.
	budget   []records.Value
	culprits []amount
}

type amount struct {
	name    string
	seconds float64
}

func largestFirst(a, b amount) int {
	return cmp.Or(cmp.Compare(b.seconds, a.seconds), cmp.Compare(a.name, b.name))
}

func (c *causes) add(r *records.Request) {
	for i, part := range r.Budget {
		c.budget[i] += part.Or(0)
	}
	if cost := r.Get(measure.CostToOthers); cost.Known() {
		c.culprits = append(c.culprits, amount{r.ID, float64(cost) / 1000})
		slices.SortFunc(c.culprits, largestFirst)
		c.culprits = c.culprits[:min(len(c.culprits), shownCulprits)]
	}
}

func (c *causes) write(out *strings.Builder) {
	var parts []amount
	total := 0.0
	for i, sum := range c.budget {
		seconds := float64(sum) / 1000
		parts = append(parts, amount{semconv.BudgetParts[i], seconds})
		total += seconds
	}
	if total == 0 {
		return
	}
	fmt.Fprintf(out, "\n%-22s %8s %11s  summed over requests, which overlap\n", "where the time went", "share", "seconds")
	for _, part := range slices.SortedFunc(slices.Values(parts), largestFirst) {
		if part.seconds >= leastShare*total {
			fmt.Fprintf(out, "%-22s %7.1f%% %11.3f  %s\n", part.name, 100*part.seconds/total, part.seconds, meanings[part.name])
		}
	}
	if len(c.culprits) > 0 {
		out.WriteString("\ncost others most, in seconds summed over them\n")
	}
	for _, culprit := range c.culprits {
		// The id is a client's text, and quoting keeps it from steering the terminal.
		fmt.Fprintf(out, "%9.3f  %q\n", culprit.seconds, culprit.name)
	}
}
