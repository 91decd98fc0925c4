package summary

import (
	"fmt"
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
		if len(row.durations) > 0 {
			row.write(&out)
		}
	}
	s.writeThroughput(&out)
	s.writeStepTime(&out)
	s.causes.write(&out)
	out.WriteString(s.BreakdownText())
	s.writePeriod(&out)
	return out.String()
}

// BreakdownText returns the part of the table that the Breakdown asked for. Each section follows a blank line.
func (s *Summary) BreakdownText() (text string) {
	if result := s.SLO(); result != nil {
		text += "\n" + result.String()
	}
	if table := s.Groups(); table != nil {
		text += "\n" + table.String()
	}
	return text
}

func (s *Summary) writeThroughput(out *strings.Builder) {
	if totals := s.counts.Totals(s.period, s.window); totals.Requests > 0 && totals.RequestRate.Known() {
		fmt.Fprintf(out, "\nthroughput  %s requests/s, %s output tokens/s, %s tokens/s with the prompts\n",
			totals.RequestRate.Short(), totals.OutputTokenRate.Short(), totals.TokenRate.Short())
	}
}

// writeStepTime gives time by the clock. The requests' budgets count a step once for each of its members.
func (s *Summary) writeStepTime(out *strings.Builder) {
	var total records.Value
	for _, row := range s.executeRows {
		total += row.sum
	}
	if total == 0 {
		return
	}
	note := "by the wall clock"
	if len(s.schedulers) > 1 {
		note += ", summed over the schedulers"
	}
	fmt.Fprintf(out, "\n%-22s %8s %11s  %s\n", "the model's time", "share", "seconds", note)
	for _, phase := range records.Phases {
		if sum := s.executeRows[phase].sum; sum > 0 {
			fmt.Fprintf(out, "%-22s %7.1f%% %11.3f\n", "in "+phase+" steps", 100*sum/total, sum/1000)
		}
	}
	out.WriteString(stepTerms)
}

func (s *Summary) writePeriod(out *strings.Builder) {
	if s.period.End == 0 {
		return
	}
	const layout = "2006-01-02 15:04:05"
	first, last := time.Unix(0, s.period.Start), time.Unix(0, s.period.End)
	length := last.Sub(first).Round(time.Millisecond)
	fmt.Fprintf(out, "\ntime range  %s to %s (%s)\n", first.Format(layout), last.Format(layout+" MST"), length)
	if s.window.End != 0 {
		from, to := time.Unix(0, s.window.Start), time.Unix(0, s.window.End)
		fmt.Fprintf(out, "chosen      what began from %s to %s (%s)\n",
			from.Format(time.TimeOnly), to.Format(time.TimeOnly), to.Sub(from).Round(time.Millisecond))
	}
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
	found := r.durations.Percentiles()
	fmt.Fprintf(out, "%-22s %8d", r.label, found.Count)
	for _, duration := range []records.Value{found.P50, found.P90, found.P99} {
		if duration.Known() {
			fmt.Fprintf(out, " %11.2f", duration)
		} else {
			fmt.Fprintf(out, " %11s", "-")
		}
	}
	out.WriteString("\n")
}
