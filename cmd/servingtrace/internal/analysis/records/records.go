// Package records keeps what reports need of the derived spans: one compact
// record for each request, step and forward pass. Times are nanoseconds since
// the epoch, and durations are milliseconds.
package records

import (
	"cmp"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// noPhase is the phase of a step whose batch was not recorded.
const noPhase = "unknown"

// Phases lists the phases of a step.
var Phases = []string{semconv.Prefill, semconv.Mixed, semconv.Decode, noPhase}

// Run is a recording. Its requests and steps are in order of their start.
type Run struct {
	Requests []*Request
	Steps    []*Step
	// Schedulers and Workers are in order of their first step.
	Schedulers []*Scheduler
	Workers    []*Worker
	// Engines holds the distinct values of serving.engine.
	Engines    []string
	Start, End int64
}

// Interval is a span's name and times.
type Interval struct {
	Name       string
	Start, End int64
}

// Duration is unknown for the zero Interval.
func (i Interval) Duration() Value {
	if i.End == 0 {
		return Unknown
	}
	return Milliseconds(i.End - i.Start)
}

// Process names a process of the engine.
type Process struct {
	Host string
	// PID is zero if it was not recorded.
	PID int64
}

func (p Process) String() string {
	switch {
	case p.PID == 0:
		return p.Host
	case p.Host == semconv.UnknownHost:
		return fmt.Sprint("pid ", p.PID)
	}
	return fmt.Sprintf("%s pid %d", p.Host, p.PID)
}

// Scheduler is a process that makes steps: an instance, or one of its data-parallel ranks.
type Scheduler struct {
	Process
	Engine, Rank string
	// Role is that of the disaggregated requests on its host, if there are any.
	Role  string
	Steps []*Step
}

func (s *Scheduler) String() string {
	name := s.Process.String()
	if s.Rank != "" {
		name += ", DP rank " + s.Rank
	}
	if s.Role != "" {
		name += ", " + s.Role
	}
	return name
}

// Worker is a process that runs the model for a scheduler.
type Worker struct {
	Process
	Scheduler *Scheduler
	Forwards  []Forward
}

// Forward is a worker's forward pass.
type Forward struct {
	Step       *Step
	Start, End int64
}

// Duration returns the length of the pass.
func (f Forward) Duration() Value { return Milliseconds(f.End - f.Start) }

// Step is one pass of the model over a batch.
type Step struct {
	Trace             pcommon.TraceID
	Scheduler         *Scheduler
	Start             int64
	Schedule, Execute Interval
	Phase             string

	Requests, PrefillRequests                      Value
	Tokens, PrefillTokens, ContextTokens           Value
	Waiting, Running, Swapped, KVUsage, FreeBlocks Value

	Slow, Overlapped   bool
	Expected           Value
	SlowStage, Suspect string

	// Stages holds one worker's outermost stages, and what they leave of execute_model.
	Stages []Stage
	// Sampling is that worker's time in sampling, however it is nested.
	Sampling Value
	// Device is nil without a torch trace.
	Device *Device
}

// Stage is the time that a step spent in spans of one name.
type Stage struct {
	Name     string
	Duration Value
}

// Device is what a torch trace says of a step.
type Device struct {
	Host, Elapsed, Busy Value
	// Operators is in the order of semconv.OperatorKinds.
	Operators []Value
}

// Duration returns the length of execute_model.
func (s *Step) Duration() Value { return s.Execute.Duration() }

// Request is a request, or both halves of a disaggregated one.
type Request struct {
	Trace      pcommon.TraceID
	ID, Host   string
	Outcome    string
	Start, End int64
	Partial    bool
	// Role is set on a half whose other half was not recorded.
	Role string

	InputTokens, OutputTokens, CachedTokens, Steps, Preemptions Value
	Queue, Prefill, Decode, FirstToken, PerToken, EndToEnd      Value

	// Budget is in the order of semconv.BudgetParts.
	Budget       []Value
	BlamedID     string
	CostToOthers Value

	// Phases tile the request. Delays lie inside them, and are named after the
	// part of the budget that they add to.
	Phases, Delays []Interval
}

// Duration returns the length of what was recorded of it.
func (r *Request) Duration() Value { return Milliseconds(r.End - r.Start) }

// Part returns a part of the time budget.
func (r *Request) Part(name string) Value {
	return r.Budget[slices.Index(semconv.BudgetParts, name)]
}

// Bottleneck returns the largest part of the budget, as serving.request.bottleneck does for one span.
func (r *Request) Bottleneck() (name string) {
	var most Value
	for i, part := range r.Budget {
		if part > most {
			name, most = semconv.BudgetParts[i], part
		}
	}
	if name == semconv.Unrecorded {
		return ""
	}
	return name
}

// StepsIn returns the steps of one phase.
func StepsIn(steps []*Step, phase string) (found []*Step) {
	for _, step := range steps {
		if step.Phase == phase {
			found = append(found, step)
		}
	}
	return found
}

// StepsBetween returns those of steps, which are in order, whose execution starts from start and before end.
func StepsBetween(steps []*Step, start, end int64) []*Step {
	firstFrom := func(at int64) int {
		i, _ := slices.BinarySearchFunc(steps, at, func(s *Step, at int64) int { return cmp.Compare(s.Execute.Start, at) })
		return i
	}
	return steps[firstFrom(start):firstFrom(max(start, end))]
}
