package tune

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// farOutShare is the share of time in steps unlike any recorded, above which the summary warns.
const farOutShare = 0.5

// Name returns the candidate's options on one line.
func (c Candidate) Name() string {
	options := strings.Join(c.Options, " ")
	switch {
	case c.Ratio == Ratio{}:
		return cmp.Or(options, "the recorded settings")
	case options == "":
		return c.Ratio.String()
	}
	return options + " on " + c.Ratio.String()
}

// String returns the numbers in words.
func (r Ratio) String() string {
	switch {
	case r.Decode == 0:
		return "no number"
	case r.Prefill == 0:
		return fmt.Sprint(r.Decode)
	}
	return fmt.Sprintf("%d prefill and %d decode instances", r.Prefill, r.Decode)
}

// Capacity returns the candidate's load in words.
func (c Candidate) Capacity() string {
	switch {
	case c.Load == 0:
		return "no load"
	case c.Users > 0:
		return fmt.Sprintf("%d users, %s requests a second", c.Users, c.RequestRate.Short())
	}
	return fmt.Sprintf("%s × the recorded load, %s requests a second", c.Load.Short(), c.RequestRate.Short())
}

// Summary returns the answer, a sentence to a line.
func (r Result) Summary(goal Goal) []string {
	lines := []string{
		fmt.Sprintf("Goal: %s of the requests within %s.", records.Value(goal.Share).Percent(), &goal.SLO),
		fmt.Sprintf("The recorded settings meet it at %s.", r.Current.Capacity()),
	}
	switch headroom := r.Current.Load - 1; {
	case headroom >= 0:
		lines = append(lines, fmt.Sprintf("Headroom: the load can grow by %s.", headroom.Percent()))
	case r.Current.Load > 0:
		lines = append(lines, fmt.Sprintf("Headroom: none. The load would have to fall by %s.", (-headroom).Percent()))
	}
	switch {
	case r.Best.IsRecorded():
		lines = append(lines, "No other settings that were tried do clearly better.")
	case r.Gain.Known():
		lines = append(lines, "Set: "+r.Best.Name(), fmt.Sprintf("That meets it at %s: a gain of %+.0f%%.", r.Best.Capacity(), 100*r.Gain))
	default:
		lines = append(lines, "Set: "+r.Best.Name(), fmt.Sprintf("That meets it at %s.", r.Best.Capacity()))
	}
	current, best := Ratio{r.Replicas.CurrentPrefill, r.Replicas.Current}, Ratio{r.Replicas.BestPrefill, r.Replicas.Best}
	replicas := fmt.Sprintf("Replicas for %v × the recorded load: %s with the recorded settings", r.Replicas.Load, current)
	if len(r.Best.Options) > 0 {
		replicas += ", " + best.String() + " with those"
	}
	lines = append(lines, replicas+".")
	if r.Best.isFarOut() || r.Current.isFarOut() {
		lines = append(lines, "Do not plan on these figures yet: they rest on steps larger than any recorded, which can be far slower than "+
			"their trend. Record under more load with the settings that you choose and tune again, or measure with --launch.")
	}
	return lines
}

func (c Candidate) isFarOut() bool {
	return c.Predicted != nil && c.Predicted.BeyondShare > farOutShare
}

// Rows returns a heading, and a row for each candidate that has a prediction.
func (r Result) Rows() [][]string {
	rows := [][]string{{"settings", "load", "requests/s", "ttft p90", "tpot p90", "beyond recorded"}}
	for _, c := range r.Candidates {
		if p := c.Predicted; p != nil {
			ttft, tpot := (1000 * p.TTFT.P90).Duration(), (1000 * p.TPOT.P90).Duration()
			rows = append(rows, []string{c.Name(), c.Load.Short(), c.RequestRate.Short(), ttft, tpot, p.BeyondShare.Percent()})
		}
	}
	return rows
}

// Text returns the summary and the rows.
func (r Result) Text(goal Goal) string {
	var out strings.Builder
	out.WriteString(strings.Join(r.Summary(goal), "\n") + "\n\n")
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range r.Rows() {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return out.String()
}
