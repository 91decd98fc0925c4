// Package summary condenses requests and steps into the table that ends an export.
// It is a consumer of records.Reader, as the report is, so both count the same things.
package summary

import (
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/groups"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Summary accumulates requests and steps. The zero value is not usable: call New.
type Summary struct {
	counts    records.Tally
	window    records.Window
	breakdown Breakdown
	verdicts  slo.Tally
	// groups is nil unless the breakdown asks for them.
	groups *groups.Tally
	// schedulers holds the processes and ranks that made steps.
	schedulers  map[records.SchedulerID]bool
	dispatches  int
	period      records.Interval
	requestRows []*row
	// executeRows holds the rows of execute_model, by phase.
	executeRows map[string]*row
	deviceRows  []*row
	causes      causes
	// input is the account of the components.
	input account.Statement
	// clockLags holds the least by which each decode host's clock must be behind a prefill host's.
	clockLags map[hostPair]time.Duration
	// hangs counts the requests that each left waiting.
	hangs map[*records.Hang]int
}

// Breakdown says what to add to the usual table. The zero value adds nothing.
type Breakdown struct {
	SLO slo.Objectives
	By  groups.Key
}

type hostPair struct{ prefill, decode string }

// row is a line of percentiles.
type row struct {
	label     string
	id        measure.ID
	durations records.Series
	sum       records.Value
}

func (r *row) add(duration records.Value) {
	r.durations.Add(duration)
	r.sum += duration.Or(0)
}

func rowsOf(ids ...measure.ID) (rows []*row) {
	for _, id := range ids {
		rows = append(rows, &row{label: records.Label(id), id: id})
	}
	return rows
}

// New returns an empty summary.
func New(breakdown Breakdown) *Summary {
	s := &Summary{
		breakdown:  breakdown,
		schedulers: map[records.SchedulerID]bool{},
		requestRows: rowsOf(measure.TimeInQueue, measure.TimeInPrefill, measure.TimeInDecode,
			measure.TimeToFirstToken, measure.TimePerOutputToken, measure.EndToEnd),
		deviceRows:  rowsOf(measure.HostTime, measure.DeviceTime, measure.DeviceBusyTime),
		executeRows: map[string]*row{records.UnknownPhase: {label: semconv.ExecuteModel}},
		causes:      causes{budget: make([]records.Value, len(semconv.BudgetParts))},
		hangs:       map[*records.Hang]int{},
		clockLags:   map[hostPair]time.Duration{},
	}
	for _, phase := range records.Phases {
		if phase != records.UnknownPhase {
			s.executeRows[phase] = &row{label: semconv.ExecuteModel + " " + phase}
		}
	}
	if breakdown.By != "" {
		s.groups = groups.NewTally(breakdown.By)
	}
	return s
}

// Consumer returns what to give to records.NewReader.
func (s *Summary) Consumer() records.Consumer {
	return records.Consumer{Request: s.addRequest, Step: s.addStep, Dispatch: s.addDispatch}
}

func (s *Summary) addRequest(r *records.Request) {
	s.counts.AddRequest(r)
	s.period.Extend(r.Start, r.End)
	s.causes.add(r)
	for _, row := range s.requestRows {
		row.add(r.Get(row.id))
	}
	var verdict slo.Verdict
	if s.breakdown.SLO != nil {
		verdict = s.breakdown.SLO.Judge(r)
		s.verdicts.Add(r, verdict)
	}
	if s.groups != nil {
		s.groups.Add(r, verdict)
	}
	if r.Hang != nil {
		s.hangs[r.Hang]++
	}
	if r.ClockLag > 0 {
		hosts := hostPair{r.PrefillHost, r.Host}
		s.clockLags[hosts] = max(s.clockLags[hosts], r.ClockLag)
	}
}

func (s *Summary) addStep(step *records.Step) {
	s.counts.AddStep(step)
	s.schedulers[step.Scheduler] = true
	s.period.Extend(step.Start, step.End)
	if row := s.executeRows[step.Phase]; row != nil {
		row.add(step.Duration())
	}
	for _, row := range s.deviceRows {
		row.add(step.Get(row.id))
	}
}

func (s *Summary) addDispatch(dispatch records.Interval) {
	s.dispatches++
	s.period.Extend(dispatch.Start, dispatch.End)
}

// Empty reports whether there was no request and no step.
func (s *Summary) Empty() bool { return s.counts.Requests+s.counts.Steps+s.dispatches == 0 }

// SetInput takes the components' account of the input. They have warned of its gaps themselves.
func (s *Summary) SetInput(input account.Statement) { s.input = input }

// SetWindow takes the time that rates are over.
func (s *Summary) SetWindow(window records.Window) { s.window = window }

// SLO is nil unless the breakdown has one.
func (s *Summary) SLO() *slo.Result {
	if s.breakdown.SLO == nil {
		return nil
	}
	return s.verdicts.Result(s.breakdown.SLO, s.window, s.counts.RateSeconds(s.window))
}

// Groups is nil unless the breakdown asks for them.
func (s *Summary) Groups() *groups.Table {
	if s.groups == nil {
		return nil
	}
	return s.groups.Table()
}

// Account returns what SetInput was given.
func (s *Summary) Account() account.Statement { return s.input }

// Warnings returns what the user must know to trust the traces.
func (s *Summary) Warnings() (warnings []string) {
	const layout = "decode begins before prefill ends: the clock of %[1]s is at least %[3]s behind that of %[2]s. " +
		"Nothing was shifted; --clock-offset %[1]s=%[3]s would"
	for hosts, lag := range s.clockLags {
		roundedUp := lag.Truncate(time.Microsecond) + time.Microsecond
		warnings = append(warnings, fmt.Sprintf(layout, hosts.decode, hosts.prefill, roundedUp))
	}
	for h, requests := range s.hangs {
		warnings = append(warnings, fmt.Sprintf("the engine on %s hung or died at %s: it took no step in the last %s of its run, with %d requests waiting",
			records.Escaped(h.Host), time.Unix(0, h.Start).Format(time.DateTime), records.Milliseconds(h.End-h.Start).Duration(), requests))
	}
	slices.Sort(warnings)
	if table := s.Groups(); table != nil && table.Unnamed() {
		warnings = append(warnings, fmt.Sprintf("--by: the files give no request's %s; docs/recorder.md says how to record it", table.By))
	}
	if result := s.SLO(); result != nil && result.Judged == 0 && result.NotJudged > 0 {
		warnings = append(warnings, "--slo: no request has all the figures that it limits")
	}
	return warnings
}
