// Package top shows a live.Board in a terminal.
package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/live"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// trends lists the lines of the overview.
var trends = []struct {
	label  string
	of     func(live.Figures) records.Value
	format func(records.Value) string
}{
	{"requests finished/s", func(f live.Figures) records.Value { return f.Requests }, records.Value.Short},
	{"prefill tokens/s", func(f live.Figures) records.Value { return f.PrefillTokens }, records.Value.Short},
	{"decode tokens/s", func(f live.Figures) records.Value { return f.DecodeTokens }, records.Value.Short},
	{"first token p50", func(f live.Figures) records.Value { return f.FirstToken.P50 }, records.Value.Duration},
	{"first token p99", func(f live.Figures) records.Value { return f.FirstToken.P99 }, records.Value.Duration},
	{"each token p50", func(f live.Figures) records.Value { return f.EachToken.P50 }, records.Value.Duration},
	{"longest queue", func(f live.Figures) records.Value { return f.Peak.Waiting }, records.Value.Short},
	{"largest batch", func(f live.Figures) records.Value { return f.Peak.Running }, records.Value.Short},
	{"most KV cache used", func(f live.Figures) records.Value { return f.Peak.Cache }, records.Value.Percent},
}

const (
	trendLayout = "%-20s %9s  %-36s %9s"
	rowLayout   = "%9s  %-12s %s %7s %7s  %s"
	ownerWidth  = 16
)

// row is a request in a list.
type row struct {
	id            string
	began         int64
	age           records.Value
	state, owner  string
	input, output records.Value
}

func (r row) String() string {
	owner := ansi.Truncate(records.Escaped(cmp.Or(r.owner, records.NoValue)), ownerWidth, "…")
	owner += strings.Repeat(" ", ownerWidth-ansi.StringWidth(owner))
	return fmt.Sprintf(rowLayout, r.age.Duration(), r.state, owner, r.input.Short(), r.output.Short(), records.Escaped(r.id))
}

func rowHeading(age, state string) string {
	return fmt.Sprintf(rowLayout, age, state, fmt.Sprintf("%-*s", ownerWidth, "tenant or model"), "in", "out", "id")
}

func inFlightRows(b *live.Board) (rows []row) {
	for _, r := range b.Present.InFlight {
		if r.Answered {
			continue
		}
		rows = append(rows, row{
			id: r.ID, began: r.Began, age: b.Age(r.Began), state: r.Phase, owner: cmp.Or(r.Tenant, r.Model),
			input: live.Count(r.InputTokens), output: live.Count(r.OutputTokens),
		})
	}
	return rows
}

func finishedRows(b *live.Board) (rows []row) {
	for _, r := range b.Finished {
		rows = append(rows, row{
			id: r.ID, began: r.Start, age: r.Duration(), state: r.Bottleneck(), owner: cmp.Or(r.Tenant, r.Model),
			input: r.InputTokens(), output: r.OutputTokens(),
		})
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.age, a.age) })
	return rows
}

// overview returns the lines above the list.
func overview(b *live.Board) []string {
	lines := []string{status(b), fmt.Sprintf(trendLayout, "", "last 30 s", "last 3 minutes", "highest")}
	current, history := b.Current(), b.Trend()
	for _, trend := range trends {
		values := make([]records.Value, len(history))
		for i, figures := range history {
			values[i] = trend.of(figures)
		}
		highest := records.Gather(append(history, current), trend.of).Max()
		lines = append(lines,
			fmt.Sprintf(trendLayout, trend.label, trend.format(trend.of(current)), sparkline(values, highest), trend.format(highest)))
	}
	finding := "none in the last 30 s"
	if unserved := b.Unserved(); isSilent(b) && unserved >= records.LeastUnserved {
		finding = fmt.Sprintf("The engine may have hung: %d requests have come since its last step", unserved)
	} else if f := b.Finding; f != nil {
		finding = records.Escaped(f.Title)
		if f.Share.Known() {
			finding += fmt.Sprintf(" (%s of request time)", min(f.Share, 1).Percent())
		}
	}
	return append(lines, "finding: "+finding)
}

func isSilent(b *live.Board) bool {
	// A step's spans come up to a second after it, so a shorter silence says nothing.
	const leastSilence = 3000
	return b.Seen.End != 0 && b.Age(b.Seen.End) > leastSilence
}

func status(b *live.Board) string {
	at := time.Unix(0, b.At())
	if b.Stale() {
		return "nothing has happened since " + at.Format(time.DateTime+" MST") + "; these are the minutes before"
	}
	text := at.Format(time.TimeOnly) + "  " + b.Crowd("")
	if isSilent(b) {
		text += "; no step for " + b.Age(b.Seen.End).Duration()
	}
	return text
}

// sparkline draws values from zero to the highest, and leaves a blank for an unknown one.
func sparkline(values []records.Value, highest records.Value) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	var line strings.Builder
	for _, v := range values {
		if v.Known() {
			line.WriteRune(bars[int(max(v/highest, 0).Or(0)*records.Value(len(bars)-1)+0.5)])
		} else {
			line.WriteByte(' ')
		}
	}
	return line.String()
}

// Snapshot returns the board as plain text, for where there is no terminal.
func Snapshot(b *live.Board) string {
	const shown = 20
	lines, rows := overview(b), inFlightRows(b)
	if len(rows) > 0 {
		lines = append(lines, "", rowHeading("age", "phase"))
	}
	for _, r := range rows[:min(len(rows), shown)] {
		lines = append(lines, r.String())
	}
	if len(rows) > shown {
		lines = append(lines, fmt.Sprintf("and %d younger requests", len(rows)-shown))
	}
	return strings.Join(lines, "\n") + "\n"
}
