package summary

import (
	"fmt"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

type row struct{ label, key string }

var requestRows = []row{
	{"queue", semconv.TimeInQueue},
	{"prefill", semconv.TimeInPrefill},
	{"decode", semconv.TimeInDecode},
	{"time to first token", semconv.TimeToFirstToken},
}

var stepRows = []row{
	{"execute_model prefill", semconv.Prefill},
	{"execute_model mixed", semconv.Mixed},
	{"execute_model decode", semconv.Decode},
	{"execute_model", unknownPhase},
	{"host time", semconv.StepHostTime},
	{"device time", semconv.StepDeviceTime},
	{"device busy time", semconv.StepDeviceBusyTime},
}

// String returns the table.
func (s *Summary) String() string {
	var out strings.Builder
	s.writeCounts(&out)
	fmt.Fprintf(&out, "\n%-22s %8s %11s %11s %11s\n", "milliseconds", "count", "p50", "p90", "p99")
	for _, r := range requestRows {
		s.writeRow(&out, r)
	}
	for _, r := range stepRows {
		if len(s.durations[r.key]) > 0 {
			s.writeRow(&out, r)
		}
	}
	s.causes.write(&out)
	first, last := s.first.AsTime().Local(), s.last.AsTime().Local()
	const layout = "2006-01-02 15:04:05"
	fmt.Fprintf(&out, "\ntime range  %s to %s (%s)\n", first.Format(layout), last.Format(layout+" MST"), last.Sub(first).Round(time.Millisecond))
	return out.String()
}

// Age returns how long ago the first span began.
func (s *Summary) Age() time.Duration {
	return time.Since(s.first.AsTime())
}

func (s *Summary) writeCounts(out *strings.Builder) {
	total := 0
	var parts []string
	for _, outcome := range []string{semconv.Completed, semconv.Stopped, semconv.Aborted, semconv.Unfinished, unknownOutcome} {
		if count := s.outcomes[outcome]; count > 0 {
			total += count
			parts = append(parts, fmt.Sprint(count, " ", outcome))
		}
	}
	fmt.Fprintf(out, "requests  %d", total)
	if total > 0 {
		fmt.Fprintf(out, ": %s", strings.Join(parts, ", "))
	}
	if s.partial > 0 {
		fmt.Fprintf(out, " (%d recorded only in part)", s.partial)
	}
	if s.dispatches > 0 {
		fmt.Fprintf(out, "; %d dispatched by a coordinator", s.dispatches)
	}
	fmt.Fprintf(out, "\nsteps     %d", s.steps)
	if s.slow > 0 {
		fmt.Fprintf(out, " (%d slow)", s.slow)
	}
	out.WriteString("\n")
}

func (s *Summary) writeRow(out *strings.Builder, r row) {
	values := s.sorted(r.key)
	fmt.Fprintf(out, "%-22s %8d", r.label, len(values))
	for _, percent := range []float64{50, 90, 99} {
		if len(values) == 0 {
			fmt.Fprintf(out, " %11s", "-")
		} else {
			fmt.Fprintf(out, " %11.2f", 1000*Percentile(values, percent))
		}
	}
	out.WriteString("\n")
}
