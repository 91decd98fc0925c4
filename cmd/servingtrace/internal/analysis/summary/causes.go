package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	shownCulprits = 3
	// leastShare of all request time is worth a line.
	leastShare = 0.001
)

// causes sums the requests' time budgets, and keeps those that cost others most.
type causes struct {
	parts    []amount
	culprits []amount
}

type amount struct {
	name    string
	seconds float64
}

func largestFirst(a, b amount) int {
	return cmp.Or(cmp.Compare(b.seconds, a.seconds), cmp.Compare(a.name, b.name))
}

func (c *causes) add(request pcommon.Map) {
	for key, value := range request.All() {
		name, isPart := strings.CutPrefix(key, semconv.BudgetPrefix)
		if !isPart {
			continue
		}
		if at := slices.IndexFunc(c.parts, func(a amount) bool { return a.name == name }); at >= 0 {
			c.parts[at].seconds += value.Double()
		} else {
			c.parts = append(c.parts, amount{name, value.Double()})
		}
	}
	if cost, ok := semconv.Number(request, semconv.CostToOthers); ok {
		c.culprits = append(c.culprits, amount{semconv.Text(request, semconv.RequestID), cost})
		slices.SortFunc(c.culprits, largestFirst)
		c.culprits = c.culprits[:min(len(c.culprits), shownCulprits)]
	}
}

func (c *causes) write(out *strings.Builder) {
	total := 0.0
	for _, part := range c.parts {
		total += part.seconds
	}
	if total == 0 {
		return
	}
	fmt.Fprintf(out, "\n%-22s %8s %11s\n", "where the time went", "share", "seconds")
	for _, part := range slices.SortedFunc(slices.Values(c.parts), largestFirst) {
		if part.seconds >= leastShare*total {
			fmt.Fprintf(out, "%-22s %7.1f%% %11.3f\n", part.name, 100*part.seconds/total, part.seconds)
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
