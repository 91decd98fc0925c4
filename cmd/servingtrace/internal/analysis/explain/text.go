package explain

import (
	"fmt"
	"math"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// barWidth makes a line of the waterfall fit 80 columns.
const barWidth = 50

// String returns the explanation for a terminal.
func (e *Explanation) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "request %s\n", records.Escaped(e.ID))
	fmt.Fprintf(&out, "%s, on %s\n", Describe(e.Tenant, e.Model, e.InputTokens, e.OutputTokens), records.Escaped(e.Host))
	fmt.Fprintf(&out, "trace %s\n\n%s\n", e.Trace, strings.Join(e.Sentences, "\n"))
	out.WriteString(Waterfall(e.Phases, e.Delays, e.duration))

	var like Latencies
	line := func(label, own, usual string) {
		if e.Like == nil {
			usual = ""
		}
		fmt.Fprintln(&out, strings.TrimRight(fmt.Sprintf("%-22s %12s %14s", label, own, usual), " "))
	}
	if e.Like != nil {
		like = e.Like.Medians
	}
	out.WriteString("\n")
	line("", "this one", "like ones")
	line("queue", e.InQueue.Duration(), like.InQueue.Duration())
	line("time to first token", e.FirstToken.Duration(), like.FirstToken.Duration())
	line("time per output token", e.EachToken.Duration(), like.EachToken.Duration())
	line("end to end", e.EndToEnd.Duration(), like.EndToEnd.Duration())
	return out.String()
}

// Waterfall draws a blank line, a bar for each phase, and below them the first delays. It is empty without phases.
func Waterfall(phases, delays []Span, whole records.Value) string {
	const shownDelays = 8
	if len(phases) == 0 || whole <= 0 {
		return ""
	}
	var out strings.Builder
	column := func(at records.Value) int { return min(max(int(math.Round(float64(barWidth*at/whole))), 0), barWidth) }
	draw := func(label string, span Span, block string) {
		from, to := min(column(span.Offset), barWidth-1), column(span.Offset+span.Duration)
		bar := strings.Repeat(block, max(to-from, 0))
		if bar == "" {
			bar = "|"
		}
		fmt.Fprintf(&out, "%-14s %9s  %*s%s\n", label, span.Duration.Duration(), from, "", bar)
	}
	out.WriteString("\n")
	for _, phase := range phases {
		draw(phase.Name, phase, "█")
	}
	for _, delay := range delays[:min(len(delays), shownDelays)] {
		draw("  "+delay.Name, delay, "░")
	}
	if more := len(delays) - shownDelays; more > 0 {
		fmt.Fprintf(&out, "  and %d more delays\n", more)
	}
	return out.String()
}
