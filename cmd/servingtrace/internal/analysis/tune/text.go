package tune

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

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

// upTo marks a figure that rests on a candidate's Load, if that is a best case.
func (c Candidate) upTo(figure string) string {
	if c.Supported != nil {
		return "up to " + figure
	}
	return figure
}

// capacityText returns a load in words.
func capacityText(c Capacity) string {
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
		fmt.Sprintf("The recorded settings meet it at %s.", r.Current.upTo(capacityText(r.Current.Capacity))),
	}
	switch headroom := r.Current.Load - 1; {
	case headroom >= 0:
		lines = append(lines, fmt.Sprintf("Headroom: the load can grow by %s.", r.Current.upTo(headroom.Percent())))
	case r.Current.Load > 0:
		lines = append(lines, fmt.Sprintf("Headroom: none. The load would have to fall by %s.", (-headroom).Percent()))
	}
	lines = append(lines, r.Current.doubt()...)
	if r.Best.IsRecorded() {
		lines = append(lines, "No other settings that were tried do clearly better.")
	} else {
		lines = append(lines, "Set: "+r.Best.Name(), fmt.Sprintf("That meets it at %s%s.", r.Best.upTo(capacityText(r.Best.Capacity)), r.gainText()))
		lines = append(lines, r.Best.doubt()...)
	}
	replicas := fmt.Sprintf("Replicas for %v × the recorded load: %s with the recorded settings",
		r.Replicas.Load, r.replicasText(r.Current, Ratio{r.Replicas.CurrentPrefill, r.Replicas.Current}))
	if len(r.Best.Options) > 0 {
		replicas += ", " + r.replicasText(r.Best, Ratio{r.Replicas.BestPrefill, r.Replicas.Best}) + " with those"
	}
	lines = append(lines, replicas+".")
	if r.Best.Supported != nil || r.Current.Supported != nil {
		lines = append(lines, "Next: measure with --launch, or record under more load with the settings that you choose, and tune again. "+
			"On some devices, steps larger than the recorded ones are far slower than their trend.")
	}
	return lines
}

// doubt returns a line on how much of a best case the recording supports, or none.
func (c Candidate) doubt() []string {
	if c.Supported == nil {
		return nil
	}
	return []string{fmt.Sprintf("  That is a best case. The recording supports %s; more needs larger steps than it has.", capacityText(*c.Supported))}
}

func (r Result) gainText() string {
	switch {
	case !r.Gain.Known():
		return ""
	case r.Best.Supported == nil:
		return fmt.Sprintf(": a gain of %+.0f%%", 100*r.Gain)
	}
	if least := r.Best.Supported.RequestRate/r.Current.RequestRate - 1; least > leastGain {
		return fmt.Sprintf(": a gain of %+.0f%% to %+.0f%%", 100*least, 100*r.Gain)
	}
	return fmt.Sprintf(": a gain of up to %+.0f%%, and perhaps none", 100*r.Gain)
}

// replicasText marks a count that loads each replica more than the recording supports.
func (r Result) replicasText(c Candidate, count Ratio) string {
	if c.Supported == nil || count.Decode == 0 || float64(c.Supported.Load)*float64(count.Decode) >= r.Replicas.Load*float64(c.schedulers) {
		return count.String()
	}
	return "at least " + count.String()
}

// Rows returns a heading, and a row for each candidate that was examined.
func (r Result) Rows() [][]string {
	rows := [][]string{{"settings", "load", "requests/s", "met", "ttft p90", "tpot p90", "beyond recorded"}}
	for _, c := range r.Candidates {
		if j := c.Judged; j != nil {
			ttft, tpot := (1000 * j.TTFT.P90).Duration(), (1000 * j.TPOT.P90).Duration()
			rows = append(rows, []string{
				c.Name(), c.upTo(c.Load.Short()), c.RequestRate.Short(), j.Met.Percent(), ttft, tpot, c.Predicted.BeyondShare.Percent(),
			})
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
