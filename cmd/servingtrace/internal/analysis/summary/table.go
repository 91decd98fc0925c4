package summary

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

var outcomes = []string{semconv.Completed, semconv.Stopped, semconv.Aborted, semconv.Unfinished, records.UnknownOutcome}

// String returns the table.
func (s *Summary) String() string {
	var out strings.Builder
	s.writeCounts(&out)
	fmt.Fprintf(&out, "\n%-22s %8s %11s %11s %11s\n", "milliseconds", "count", "p50", "p90", "p99")
	for _, row := range s.requestRows {
		row.write(&out)
	}
	var stepRows []*row
	for _, phase := range records.Phases {
		stepRows = append(stepRows, s.executeRows[phase])
	}
	for _, row := range append(stepRows, s.deviceRows...) {
		if len(row.seconds) > 0 {
			row.write(&out)
		}
	}
	s.causes.write(&out)
	s.writePeriod(&out)
	return out.String()
}

func (s *Summary) writePeriod(out *strings.Builder) {
	const layout = "2006-01-02 15:04:05"
	first, last := time.Unix(0, s.period.Start), time.Unix(0, s.period.End)
	length := last.Sub(first).Round(time.Millisecond)
	fmt.Fprintf(out, "\ntime range  %s to %s (%s)\n", first.Format(layout), last.Format(layout+" MST"), length)
}

func (s *Summary) writeCounts(out *strings.Builder) {
	var parts []string
	for _, outcome := range outcomes {
		if count := s.counts.Outcomes[outcome]; count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", outcome))
		}
	}
	fmt.Fprintf(out, "requests  %d", s.counts.Requests)
	if len(parts) > 0 {
		fmt.Fprintf(out, ": %s", strings.Join(parts, ", "))
	}
	if s.counts.Partial > 0 {
		fmt.Fprintf(out, " (%d recorded only in part)", s.counts.Partial)
	}
	if s.dispatches > 0 {
		fmt.Fprintf(out, "; %d dispatched by a coordinator", s.dispatches)
	}
	fmt.Fprintf(out, "\nsteps     %d", s.counts.Steps)
	if s.counts.Slow > 0 {
		fmt.Fprintf(out, " (%d slow)", s.counts.Slow)
	}
	out.WriteString("\n")
	if shares := s.Account().Shares(); shares != "" {
		fmt.Fprintf(out, "not understood: %s; see the warnings\n", shares)
	}
}

func (r *row) write(out *strings.Builder) {
	slices.Sort(r.seconds)
	fmt.Fprintf(out, "%-22s %8d", r.label, len(r.seconds))
	for _, percent := range []float64{50, 90, 99} {
		if len(r.seconds) == 0 {
			fmt.Fprintf(out, " %11s", "-")
		} else {
			fmt.Fprintf(out, " %11.2f", 1000*records.NearestRank(r.seconds, percent))
		}
	}
	out.WriteString("\n")
}
