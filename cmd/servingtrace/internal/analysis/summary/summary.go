// Package summary condenses requests and steps into the table that ends an export.
// It is a consumer of records.Reader, as the report is, so both count the same things.
package summary

import (
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Summary accumulates requests and steps. The zero value is not usable: call New.
type Summary struct {
	counts      records.Counts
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
}

type hostPair struct{ prefill, decode string }

// row is a line of percentiles.
type row struct {
	label string
	id    measure.ID
	// seconds grows with the recording, so it is kept small.
	seconds []float32
}

func (r *row) add(duration records.Value) {
	if duration.Known() {
		r.seconds = append(r.seconds, float32(duration/1000))
	}
}

func rowsOf(ids ...measure.ID) (rows []*row) {
	for _, id := range ids {
		rows = append(rows, &row{label: records.Label(id), id: id})
	}
	return rows
}

// New returns an empty summary.
func New() *Summary {
	s := &Summary{
		requestRows: rowsOf(measure.TimeInQueue, measure.TimeInPrefill, measure.TimeInDecode, measure.TimeToFirstToken),
		deviceRows:  rowsOf(measure.HostTime, measure.DeviceTime, measure.DeviceBusyTime),
		executeRows: map[string]*row{records.UnknownPhase: {label: semconv.ExecuteModel}},
		causes:      causes{budget: make([]records.Value, len(semconv.BudgetParts))},
		clockLags:   map[hostPair]time.Duration{},
	}
	for _, phase := range records.Phases {
		if phase != records.UnknownPhase {
			s.executeRows[phase] = &row{label: semconv.ExecuteModel + " " + phase}
		}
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
	if r.ClockLag > 0 {
		hosts := hostPair{r.PrefillHost, r.Host}
		s.clockLags[hosts] = max(s.clockLags[hosts], r.ClockLag)
	}
}

func (s *Summary) addStep(step *records.Step) {
	s.counts.AddStep(step)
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
	slices.Sort(warnings)
	return warnings
}
