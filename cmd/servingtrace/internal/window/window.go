// Package window turns --from, --to, --last and --run into the part of a recording to read.
package window

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// Layout is how times are shown to people.
const Layout = "2006-01-02 15:04:05"

// earliestArrival is how long before a run's first record a request of it can have begun.
const earliestArrival = time.Minute

type (
	run    = servingtracereceiver.Run
	survey = servingtracereceiver.Survey
)

// Selection holds the flags. The zero value selects everything.
type Selection struct {
	From, To Moment
	Last     time.Duration
	// Run is "latest", a number from 1, or empty.
	Run string
}

// IsSet reports whether any flag was given.
func (s Selection) IsSet() bool { return s != Selection{} }

// Validate finds the mistakes that show without the recording.
func (s Selection) Validate() error {
	number, err := strconv.Atoi(s.Run)
	switch {
	case s.Run != "" && s.Run != "latest" && (err != nil || number < 1):
		return fmt.Errorf("--run: %q is neither \"latest\" nor a run's number, from 1", s.Run)
	case s.Last < 0:
		return errors.New("--last: must be positive")
	case s.Last > 0 && s.From.isSet():
		return errors.New("--last and --from both say where to begin: give one")
	}
	return nil
}

// Resolve returns the part of a recording that is selected, or an error if it has none.
// If the part was chosen by time, recorded is what the recording covers of it.
func (s Selection) Resolve(all survey) (part servingtracereceiver.Part, recorded records.Interval, err error) {
	first, last := time.Unix(0, all.From), time.Unix(0, all.To)
	runs := all.Runs
	if s.Run != "" {
		if runs, err = s.chooseRuns(runs); err != nil {
			return part, recorded, err
		}
		first, last = time.Unix(0, runs[0].From), time.Unix(0, endingLast(runs).To)
	}
	end := last.Add(time.Nanosecond)
	from, to := first.Add(-earliestArrival), end
	if s.From.isSet() {
		from = s.From.near(first, last)
	}
	if s.To.isSet() {
		to = s.To.near(first, last)
	}
	if s.From.isSet() && s.To.isSet() {
		if to = s.To.after(from); !to.After(from) {
			return part, recorded, errors.New("--to is not after --from")
		}
	}
	if s.Last > 0 {
		from = to.Add(-s.Last)
	}
	if from.After(last) || !to.After(first) {
		return part, recorded, fmt.Errorf("nothing was recorded at that time: the recording runs from %s", span(first, last))
	}
	if s != (Selection{Run: s.Run}) {
		recorded = records.Interval{Start: max(from.UnixNano(), first.UnixNano()), End: min(to.UnixNano(), end.UnixNano())}
	}
	// An end that was not given stays open: after a step of the clock, the last row is not the latest.
	// Only their times say which run a server's own spans belong to, though.
	part.From, part.To = 0, math.MaxInt64
	if s.Run != "" && all.HasSpanFiles {
		part.From, part.To = first.Add(-earliestArrival).UnixNano(), end.UnixNano()
	}
	if s.From.isSet() || s.Last > 0 {
		part.From = max(part.From, from.UnixNano())
	}
	if s.To.isSet() {
		part.To = min(part.To, to.UnixNano())
	}
	part.Runs = slices.DeleteFunc(slices.Clone(runs), func(r run) bool {
		return r.To < part.From || r.From-int64(earliestArrival) >= part.To
	})
	return part, recorded, nil
}

func (s Selection) chooseRuns(runs []run) ([]run, error) {
	number, _ := strconv.Atoi(s.Run)
	switch {
	case len(runs) == 0:
		return nil, errors.New("--run: files of spans do not tell the server's starts; use --from, --to or --last")
	case s.Run == "latest":
		return latest(runs), nil
	case number <= len(runs):
		return runs[number-1 : number], nil
	}
	var list strings.Builder
	for i, r := range runs {
		fmt.Fprintf(&list, "\n  %d: %s on %s", i+1, span(time.Unix(0, r.From), time.Unix(0, r.To)), strings.Join(r.Hosts, ", "))
	}
	return nil, fmt.Errorf("--run: there is no run %d, only:%s", number, &list)
}

// latest returns the run that ended last and those that ran beside it, as the other pods of a fleet do.
// It leaves out one that was followed by another on its host.
func latest(runs []run) []run {
	newest := endingLast(runs)
	return slices.DeleteFunc(slices.Clone(runs), func(r run) bool {
		follows := func(next run) bool { return next.From > r.To && slices.Contains(next.Hosts, r.Hosts[0]) }
		return r.To < newest.From || slices.ContainsFunc(runs, follows)
	})
}

func endingLast(runs []run) (last run) {
	for _, r := range runs {
		if r.To > last.To {
			last = r
		}
	}
	return last
}

func span(from, to time.Time) string {
	return from.Format(Layout) + " to " + to.Format(Layout+" MST")
}
