package live

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/explain"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Count returns a number of tokens of a request in flight.
func Count(tokens int64) records.Value {
	if tokens == event.Unknown {
		return records.Unknown
	}
	return records.Value(tokens)
}

// Age returns how long ago something was.
func (b *Board) Age(at int64) records.Value { return records.Milliseconds(max(b.At()-at, 0)) }

// Crowd says how many requests wait and run on a host, or with "" on all, and whose most of the running ones are.
func (b *Board) Crowd(host string) string {
	waiting, running, owners := 0, 0, map[string]int{}
	var longestWait records.Value
	for _, r := range b.Present.InFlight {
		switch {
		case host != "" && r.Host != host:
		case r.Phase == semconv.Queue:
			waiting++
			longestWait = max(longestWait, b.Age(cmp.Or(r.Queued, r.Began)))
			owners[cmp.Or(r.Tenant, r.Model)] += 0
		case r.Phase == semconv.Prefill, r.Phase == semconv.Decode:
			running++
			owners[cmp.Or(r.Tenant, r.Model)]++
		}
	}
	text := fmt.Sprint(running, " running")
	if len(owners) > 1 && running > 0 {
		most := slices.MaxFunc(slices.Sorted(maps.Keys(owners)), func(a, b string) int { return owners[a] - owners[b] })
		if most != "" {
			text += fmt.Sprintf(" (%d of %s)", owners[most], records.Escaped(most))
		}
	}
	text += fmt.Sprint(", ", waiting, " queued")
	if waiting > 0 {
		text += fmt.Sprintf(" (for up to %s)", longestWait.Duration())
	}
	return text
}

// Unserved counts the requests that have come since the last step, if the engine left others under way.
func (b *Board) Unserved() (count int) {
	underWay := false
	for _, r := range b.Present.InFlight {
		if r.Began > b.Seen.End {
			count++
		}
		underWay = underWay || (!r.Answered && (r.Phase == semconv.Prefill || r.Phase == semconv.Decode))
	}
	if !underWay {
		return 0
	}
	return count
}

// Explain describes the request with an id that was open at a time. The text is final once it has finished.
// It is empty if the board does not know the request.
func (b *Board) Explain(id string, at int64) (text string, final bool) {
	for _, r := range b.Finished {
		if r.ID == id && r.Start <= at && at <= r.End {
			return explain.Request(r, b.Finished).String(), true
		}
	}
	for _, r := range b.Present.InFlight {
		if r.ID == id && r.Began == at {
			return b.explainInFlight(r), false
		}
	}
	return "", false
}

func (b *Board) explainInFlight(r InFlight) string {
	var out strings.Builder
	fmt.Fprintf(&out, "request %s\n", records.Escaped(r.ID))
	if r.Answered {
		return out.String() + "It has just been answered. The whole explanation follows here.\n"
	}
	fmt.Fprintf(&out, "%s so far, on %s\n\n",
		explain.Describe(r.Tenant, r.Model, Count(r.InputTokens), Count(r.OutputTokens)), records.Escaped(r.Host))
	fmt.Fprintf(&out, "It has been in flight for %s, and its phase is %s.\n", b.Age(r.Began).Duration(), r.Phase)
	fmt.Fprintf(&out, "Its host has %s.\n", b.Crowd(r.Host))
	out.WriteString("The whole explanation follows here when it has finished.\n")

	// A phase is drawn only if its start, and that of the next, is known.
	names := []string{semconv.Ingress, semconv.Queue, semconv.Prefill, semconv.Decode}
	starts := []int64{r.Began, r.Queued, r.Scheduled, r.FirstToken, 0}
	var phases []explain.Span
	for i, name := range names {
		start, end := starts[i], starts[i+1]
		if end == 0 && (name == r.Phase || name == semconv.Decode) {
			end = b.At()
		}
		if start != 0 && end > start {
			phases = append(phases, explain.Span{
				Name: name, Offset: records.Milliseconds(start - r.Began), Duration: records.Milliseconds(end - start),
			})
		}
	}
	return out.String() + explain.Waterfall(phases, nil, b.Age(r.Began))
}
